// Reviews on their way to the service, one at a time so that they arrive in the order given.
// A review shows at once. If it fails, the landslide goes back to what is stored, and says so.

import { call, jobPath } from "./api.js";
import * as format from "./format.js";
import { clearNotice, showNotice } from "./notices.js";

const PATIENCE_SECONDS = 20;
const IDS_NAMED = 8;

let queue = Promise.resolve();
const pending = new Map(); // landslide -> {stored: its review in the service, changes: those on their way}
const failed = new Map(); // path -> {landslides, landslide, change}, kept when the user leaves the job

addEventListener(
  "beforeunload",
  (event) => (pending.size || failed.size) && event.preventDefault(),
);

export const savesSettled = () => queue;

/** Ties earlier failures to a job that has been opened again. */
export function adoptFailures(landslides) {
  for (const failure of failed.values()) {
    if (failure.landslides.job.id !== landslides.job.id) continue;
    failure.landslides = landslides;
    failure.landslide = landslides.all.find((each) => each.id === failure.landslide.id);
    failure.landslide.unsaved = failure.change;
  }
}

/** `change` has `state`, `note`, or both. */
export function saveReview(landslides, landslide, change) {
  if (!pending.has(landslide)) pending.set(landslide, { stored: landslide.review, changes: [] });
  pending.get(landslide).changes.push(change);
  landslide.review = { ...landslide.review, ...change };
  landslides.refresh();
  queue = queue.then(() => deliver(landslides, landslide, change));
}

async function deliver(landslides, landslide, change) {
  const path = `${jobPath(landslides.job.id)}/landslides/${landslide.id}`;
  const entry = pending.get(landslide);
  const lost = { ...failed.get(path)?.change };
  let cause = failed.get(path)?.cause;
  try {
    entry.stored = (
      await call(path, { method: "PATCH", json: change, seconds: PATIENCE_SECONDS })
    ).review;
    for (const field of Object.keys(change)) delete lost[field];
  } catch (error) {
    Object.assign(lost, change);
    cause = error.message;
  }
  entry.changes.shift();
  if (!entry.changes.length) pending.delete(landslide);
  landslide.review = Object.assign({}, entry.stored, ...entry.changes);
  landslide.unsaved = Object.keys(lost).length ? lost : null;
  if (landslide.unsaved) failed.set(path, { landslides, landslide, change: lost, cause });
  else failed.delete(path);
  reportFailures();
  landslides.refresh();
}

function reportFailures() {
  const failures = [...failed.values()];
  if (!failures.length) return clearNotice("review");
  const ids = failures.slice(0, IDS_NAMED).map(({ landslide }) => landslide.id);
  const more = failures.length > IDS_NAMED ? ` and ${failures.length - IDS_NAMED} more` : "";
  const jobs = new Set(failures.map(({ landslides }) => format.jobName(landslides.job)));
  const which = `landslide ${ids.join(", ")}${more} in ${[...jobs].join(", ")}`;
  showNotice("review", `Not saved: the review of ${which}. ${failures.at(-1).cause}`, {
    "Save again": () =>
      takeFailures().forEach((each) => saveReview(each.landslides, each.landslide, each.change)),
    Discard: () => takeFailures().forEach((each) => each.landslides.refresh()),
  });
}

function takeFailures() {
  const failures = [...failed.values()];
  for (const { landslide } of failures) landslide.unsaved = null;
  failed.clear();
  clearNotice("review");
  return failures;
}
