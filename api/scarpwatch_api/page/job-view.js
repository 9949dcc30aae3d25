// One job: its progress while it runs, then its results or the cause of its failure.

import { call, can, jobPath } from "./api.js";
import { byId, el, fill, pause } from "./dom.js";
import * as format from "./format.js";
import { eraseButton } from "./job-facts.js";
import { isUnfinished, refreshJobs } from "./job-list.js";
import { showNotice, speak } from "./notices.js";
import { loadResults, showResults } from "./results.js";

const POLL_MS = 700;

/** `signal` aborts when the user leaves the job. */
export async function openJob(id, signal) {
  const head = el("header.job-head", {}, backLink());
  const body = el("div.job-body", {}, sheet("Loading…"));
  fill(byId("job"), head, body);
  try {
    const job = await followToEnd(id, head, body, signal);
    if (job.status === "successful") {
      fill(body, sheet("Loading the results…"));
      const results = await loadResults(job);
      signal.throwIfAborted();
      showResults(results, head, body, signal);
    } else {
      const title = job.status === "failed" ? "This job failed" : "This job was cancelled";
      const advice = el("p.hint", {}, "It has no results, and says nothing about this ground.");
      fill(body, sheet(title, el("p.fault", {}, job.error), advice, eraseButton(job)));
      speak(title);
    }
  } catch (error) {
    if (signal.aborted) return;
    const again = el("button", { onclick: () => openJob(id, signal) }, "Try again");
    fill(
      body,
      sheet("This job could not be opened", el("p.fault", { role: "alert" }, error.message), again),
    );
  }
}

async function followToEnd(id, head, body, signal) {
  let job = await call(jobPath(id));
  signal.throwIfAborted();
  document.title = `${format.jobName(job)} – Scarpwatch`;
  const about = [job.site, format.time(job.created_at), job.model].filter(Boolean).join(" · ");
  const title = el("h1", { tabIndex: -1 }, format.jobName(job));
  head.append(el("div", {}, title, el("p.hint", {}, about)));
  title.focus(); // So that Tab goes on from here, and not through the other jobs.
  if (!isUnfinished(job)) return job;

  const bar = el("progress", { max: 100, "aria-label": "Progress" });
  const outage = el("p.fault");
  const advice = el("p.hint", {}, "The job goes on if you leave this page.");
  const card = sheet("", bar, outage, advice, can("submit") && cancelButton(job));
  fill(body, card);
  while (isUnfinished(job)) {
    card.firstChild.textContent =
      job.status === "running"
        ? `Looking for landslides: ${job.progress}%`
        : "Waiting for a worker";
    bar.value = job.progress;
    await pause(POLL_MS, signal);
    signal.throwIfAborted();
    try {
      job = await call(jobPath(id));
      outage.textContent = "";
    } catch (error) {
      if (!error.passing) throw error;
      outage.textContent = `${error.message} Trying again…`;
    }
    signal.throwIfAborted();
  }
  refreshJobs();
  return job;
}

function cancelButton(job) {
  const onclick = () =>
    call(`${jobPath(job.id)}/cancel`, { method: "POST" }).catch((error) =>
      showNotice("job", `The job was not cancelled. ${error.message}`),
    );
  return el("button", { onclick }, "Cancel job");
}

const backLink = () => el("a.back", { href: "#" }, "‹ Jobs");
const sheet = (title, ...content) => el("div.sheet", {}, el("h2", {}, title), ...content);
