// The Alerts tab: the webhooks that this job has raised, and how each fared.

import { call } from "./api.js";
import { byId, el, fill } from "./dom.js";
import * as format from "./format.js";
import { savesSettled } from "./saving.js";

const EVENTS = {
  "job.ended": "Job ended",
  "landslides.new": "New landslides",
  "landslide.confirmed": "Landslide confirmed",
};
const OUTCOMES = {
  pending: ["running", "Pending"],
  delivered: ["successful", "Delivered"],
  failed: ["failed", "Failed"],
};
const NONE =
  "This job has sent no webhook. They go only to endpoints that the operator has set up.";

export async function showDeliveries(job) {
  const list = el("ul");
  const foot = el("div", {}, el("p.hint", {}, "Loading…"));
  const refresh = el("button", { onclick: () => load(first) }, "Refresh");
  const first = `/v1/deliveries?job=${job.id}`;
  fill(
    byId("deliveries"),
    el("div.bar", {}, el("h2", {}, "Webhook deliveries"), refresh),
    list,
    foot,
  );

  async function load(path) {
    try {
      await savesSettled();
      const { deliveries, links } = await call(path);
      fill(list, path === first ? [] : [...list.children], deliveries.map(entry));
      const older = links.find((link) => link.rel === "next");
      const onclick = () => (fill(foot), load(older.href));
      fill(
        foot,
        older && el("button", { onclick }, "Older"),
        !list.firstChild && el("p.hint", {}, NONE),
      );
    } catch (error) {
      fill(foot, el("p.fault", { role: "alert" }, error.message));
    }
  }
  await load(first);
}

function entry({ type, endpoint, state, created_at, attempts, last_error }) {
  const [style, outcome] = OUTCOMES[state];
  const tries = attempts > 1 ? `, ${attempts} tries` : "";
  const about = el(
    "div",
    {},
    el("strong", {}, EVENTS[type] ?? type),
    el("small", {}, `To ${endpoint}, ${format.time(created_at)}${tries}`),
    state !== "delivered" && el("small.fault", {}, last_error),
  );
  return el("li", {}, about, el(`span.status.${style}`, {}, outcome));
}
