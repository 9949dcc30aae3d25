// The list of jobs, a page at a time, kept up to date.

import { jobLink } from "./address.js";
import { call } from "./api.js";
import { byId, el, fill } from "./dom.js";
import * as format from "./format.js";

const PAGE_SIZE = 25;
const BUSY_MS = 1500;
const IDLE_MS = 10_000;

let pages = []; // The addresses of this page and of the newer ones.
let shown, openId, timer;
let latest = 0;

export const isUnfinished = (job) => ["accepted", "running"].includes(job.status);

export function startJobList() {
  byId("site-filter").onchange = showNewestJobs;
  byId("newer").onclick = () => turnTo(pages.slice(0, -1));
  document.addEventListener("visibilitychange", refreshJobs);
  showNewestJobs();
}

export function showNewestJobs() {
  const site = byId("site-filter").value;
  turnTo([`/v1/jobs?${new URLSearchParams({ limit: PAGE_SIZE, ...(site && { site }) })}`]);
}

function turnTo(addresses) {
  pages = addresses;
  byId("job-list").scrollTop = 0;
  refreshJobs();
}

export async function refreshJobs() {
  clearTimeout(timer);
  const turn = ++latest;
  const page = await call(pages.at(-1)).catch((error) => error);
  if (turn !== latest) return;
  const failed = page instanceof Error;
  const state = failed ? `${page.message} Trying again…` : page.jobs.length ? "" : "No jobs yet.";
  byId("jobs-state").textContent = state;
  if (!failed) render(page);
  const busy = failed || page.jobs.some(isUnfinished);
  if (!document.hidden && page.status !== 401)
    timer = setTimeout(refreshJobs, busy ? BUSY_MS : IDLE_MS);
}

export function markOpenJob(id) {
  openId = id;
  for (const link of byId("job-list").querySelectorAll("a")) {
    link.setAttribute("aria-current", link.hash === jobLink(id) && "page");
  }
}

export async function siteNames() {
  return (await call("/v1/sites")).sites.map((site) => site.name);
}

function render({ jobs, links }) {
  const older = links.find((link) => link.rel === "next");
  byId("paging").hidden = !older && pages.length === 1;
  byId("newer").disabled = pages.length === 1;
  byId("older").disabled = !older;
  const here = pages;
  byId("older").onclick = () => turnTo([...here, older.href]);
  if (shown === JSON.stringify(jobs)) return;
  const offered = [...byId("site-filter").options].map((option) => option.value);
  if (!shown || jobs.some((job) => job.site && !offered.includes(job.site))) offerSites();
  shown = JSON.stringify(jobs);
  const list = byId("job-list");
  const focused = list.querySelector(":focus")?.hash;
  fill(list, jobs.map(entry));
  [...list.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
  markOpenJob(openId);
}

async function offerSites() {
  const names = await siteNames().catch(() => null); // The list itself reports an outage.
  if (!names?.length) return;
  const filter = byId("site-filter");
  const chosen = filter.value;
  fill(
    filter,
    new Option("All sites", ""),
    names.map((name) => new Option(name, name, false, name === chosen)),
  );
  filter.hidden = false;
}

function entry(job) {
  const outcome = {
    successful: format.counted(job.detection_count, "detection"),
    running: `Running, ${job.progress}%`,
  };
  const link = el(
    "a",
    { href: jobLink(job.id), title: format.jobName(job) },
    el("strong", {}, format.jobName(job)),
    el("small", {}, format.time(job.created_at)),
    el(`small.status.${job.status}`, {}, outcome[job.status] ?? format.STATUSES[job.status]),
    job.site && el("small.site", {}, job.site),
  );
  return el("li", {}, link);
}
