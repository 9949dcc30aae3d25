// The form for a new job, and files dropped on the page.

import { jobLink } from "./address.js";
import { call, can } from "./api.js";
import { byId, fill } from "./dom.js";
import * as format from "./format.js";
import { showNewestJobs, siteNames } from "./job-list.js";
import { Upload } from "./upload.js";

const BASELINES_OFFERED = 200;
const dialog = byId("new-job");
const form = dialog.querySelector("form");
const fault = form.querySelector(".fault");
let upload, sending;

export function startNewJobForm() {
  for (const button of document.querySelectorAll("[data-new-job]")) button.onclick = open;
  form.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  form.cancel.onclick = () => dialog.close();
  dialog.oncancel = (event) => sending && event.preventDefault();
  dialog.onclose = () => {
    sending?.abort();
    upload?.abandon();
    upload = null;
  };
  addEventListener("beforeunload", (event) => sending && event.preventDefault());
  addEventListener("dragover", (event) => carriesFiles(event) && event.preventDefault());
  addEventListener("drop", takeDrop);
}

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

function takeDrop(event) {
  if (!carriesFiles(event)) return;
  event.preventDefault(); // Else the browser leaves the page to show the file.
  if (sending || !can("submit")) return;
  if (!dialog.open) open();
  const { files } = event.dataTransfer;
  const input = event.target.closest("label")?.querySelector("[type=file]") ?? form.file;
  if (files.length === 1) input.files = files;
  fault.textContent =
    files.length === 1 ? "" : "Drop one file. A scene with side files goes in a ZIP.";
}

async function open() {
  form.reset();
  fault.textContent = "";
  fill(form.model, new Option("Default", ""));
  fill(form.baseline, new Option("The site’s last pass, if any", ""));
  dialog.showModal();
  try {
    const [{ models }, { jobs }, sites] = await Promise.all([
      call("/v1/models"),
      call(`/v1/jobs?status=successful&limit=${BASELINES_OFFERED}`),
      siteNames(),
    ]);
    const label = (job) =>
      [format.jobName(job), job.site, format.time(job.created_at)].filter(Boolean);
    form.model.append(...models.map(({ name, version }) => new Option(`${name}:${version}`)));
    form.baseline.append(...jobs.map((job) => new Option(label(job).join(", "), job.id)));
    fill(
      byId("sites"),
      sites.map((site) => new Option(site, site)),
    );
  } catch (error) {
    fault.textContent = `The models and earlier jobs could not be listed. ${error.message}`;
  }
}

async function submit() {
  const fields = new FormData();
  for (const [name, value] of new FormData(form)) {
    if (name !== "file" && (value.name ?? value)) fields.set(name, value);
  }
  if (upload?.file !== form.file.files[0]) {
    upload?.abandon();
    upload = new Upload(form.file.files[0]);
  }
  const { signal } = setSending(new AbortController());
  fault.textContent = "";
  report("Uploading the scene", 0);
  try {
    const job = await upload.submit(fields, signal, report);
    upload = null;
    dialog.close();
    location.hash = jobLink(job.id);
    byId("site-filter").value = "";
    showNewestJobs();
  } catch (error) {
    if (!signal.aborted) fault.textContent = error.message;
  } finally {
    setSending(null);
  }
}

function setSending(controller) {
  sending = controller;
  form.querySelector("fieldset").disabled = form.start.disabled = Boolean(controller);
  byId("sending").hidden = !controller;
  return controller;
}

function report(words, share) {
  const [label, bar] = byId("sending").children;
  label.textContent = share === undefined ? words : `${words}: ${Math.floor(share * 100)}%`;
  if (share !== undefined) bar.value = share;
}
