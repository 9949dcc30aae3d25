// A successful job's map, list and tabs, tied together.

import { fromAddress, setInAddress } from "./address.js";
import { call, callForText, can, jobPath } from "./api.js";
import { showDeliveries } from "./deliveries.js";
import { startDetail } from "./detail.js";
import { byId, el, fill } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { startDrawing } from "./draw.js";
import { startFilters } from "./filters.js";
import * as format from "./format.js";
import { showJobFacts } from "./job-facts.js";
import { Landslides } from "./landslides.js";
import { createMap, followSelection } from "./map.js";
import { speak } from "./notices.js";
import { startOutlines } from "./outlines.js";
import { startReview } from "./review.js";
import { adoptFailures, savesSettled } from "./saving.js";
import { startScale } from "./scale.js";
import { dateSwipe } from "./swipe.js";
import { startTable } from "./table.js";
import { requestTiles, startTiles } from "./tiles.js";

const ADDRESS_DELAY_MS = 300;
const FACTS_BYTES = 65_535;

export async function loadResults(job) {
  await savesSettled();
  const [result, { landslides }, tiles] = await Promise.all([
    loadFacts(job),
    call(`${jobPath(job.id)}/landslides`),
    requestTiles(job),
  ]);
  return { job, result, tiles, landslides: new Landslides(job, landslides) };
}

/** `result.json` up to its detections, which come last, are most of it, and are fetched anyway. */
async function loadFacts(job) {
  const path = `${jobPath(job.id)}/results/result.json`;
  const start = await callForText(path, { range: `0-${FACTS_BYTES}` });
  try {
    return JSON.parse(`${start.split(',"detections":[')[0]}}`);
  } catch {
    return call(path); // A large area of interest comes before them.
  }
}

export function showResults({ job, result, tiles, landslides }, head, body, signal) {
  fill(body, byId("results").content.cloneNode(true));
  body.classList.add("results");
  head.append(summary(job, result, landslides));
  if (result.warnings.length) head.after(warnings(result.warnings));

  startTabs({
    downloads: () => showDownloads(job, tiles),
    deliveries: () => showDeliveries(job),
    about: () => showJobFacts(job, result),
  });
  const map = createMap(tiles, signal);
  startTiles(map, job, tiles, signal);
  dateSwipe(result);
  startScale(map, result.image);
  startOutlines(map, landslides, signal);
  followSelection(map, landslides);
  startFilters(landslides, result);
  startTable(landslides, signal);
  startDetail(landslides, result);
  if (can("review")) startDrawing(map, tiles, startReview(landslides, signal), signal);
  adoptFailures(landslides);
  landslides.refresh();
  keepSelectionInAddress(landslides, signal);
  speak(`${format.jobName(job)}: ${format.counted(landslides.all.length, "landslide")}`);
}

function summary(job, result, landslides) {
  const figure = (value, name) => el("div", {}, el("dt", {}, name), el("dd", {}, value));
  const having = (change) => landslides.all.filter((each) => each.change === change).length;
  const compared = having("new") + having("grown") + having("unchanged") > 0;
  return el(
    "dl.summary",
    {},
    figure(format.count(job.detection_count), "detected"),
    compared && figure(format.count(having("new")), "new"),
    having("grown") > 0 && figure(format.count(having("grown")), "grown"),
    having("unknown") > 0 && figure(format.count(having("unknown")), "not compared"),
    figure(format.share(result.analysed_fraction), "analysed"),
  );
}

function warnings(sentences) {
  const items = sentences.map((sentence) => el("li", {}, sentence));
  return el("ul.warnings", { "aria-label": "Warnings", tabIndex: 0 }, items);
}

function startTabs(fillers) {
  const tabs = [...document.querySelectorAll("[role=tab]")];
  function choose(chosen) {
    for (const tab of tabs) {
      tab.setAttribute("aria-selected", tab === chosen);
      tab.tabIndex = tab === chosen ? 0 : -1;
      byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
    fillers[chosen.getAttribute("aria-controls")]?.();
  }
  tabs.forEach((tab, index) => {
    tab.onclick = () => choose(tab);
    tab.onkeydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (!step) return;
      const next = tabs.at((index + step) % tabs.length);
      choose(next);
      next.focus();
    };
  });
  choose(tabs[0]);
}

function keepSelectionInAddress(landslides, signal) {
  const linked = landslides.all.find((each) => String(each.id) === fromAddress("landslide"));
  if (linked) landslides.select(linked);
  let timer;
  // Delayed, because browsers limit how often the address may change.
  landslides.on("select", () => {
    clearTimeout(timer);
    const write = () =>
      signal.aborted || setInAddress("landslide", landslides.selected?.id ?? null);
    timer = setTimeout(write, ADDRESS_DELAY_MS);
  });
}
