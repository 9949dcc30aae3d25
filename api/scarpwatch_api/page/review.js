// Confirm, reject, undo and notes. Each acts at once, so a fast next key finds the next landslide.

import { call, jobPath } from "./api.js";
import { inBrief } from "./detail.js";
import { byId } from "./dom.js";
import { speak } from "./notices.js";
import { saveReview } from "./saving.js";

/** Returns the function that stores a drawn outline. */
export function startReview(landslides, signal) {
  const undoable = [];

  function decide(state) {
    const landslide = landslides.selected;
    const next = landslides.nextToReview();
    undoable.push({ landslide, state: landslide.review.state });
    // With none left, nothing is selected, so that one press too many changes nothing.
    landslides.select(next);
    saveReview(landslides, landslide, { state });
    speak(`Landslide ${landslide.id} ${state}. ${next ? inBrief(next) : "None left to review"}.`);
  }

  function undo() {
    const { landslide, state } = undoable.pop();
    saveReview(landslides, landslide, { state });
    landslides.select(landslide);
  }

  function enableButtons() {
    byId("confirm").disabled = byId("reject").disabled = !landslides.selected;
    byId("undo").disabled = !undoable.length;
  }

  byId("confirm").onclick = () => decide("confirmed");
  byId("reject").onclick = () => decide("rejected");
  byId("undo").onclick = undo;
  landslides.on("change", enableButtons);
  landslides.on("select", enableButtons);
  startNote(landslides, signal);

  return async function addDrawn(outline_px) {
    const path = `${jobPath(landslides.job.id)}/landslides`;
    const landslide = await call(path, { method: "POST", json: { outline_px } });
    landslides.all.push(landslide);
    // The history is append-only, so a drawing is withdrawn by rejecting it.
    undoable.push({ landslide, state: "rejected" });
    landslides.refresh();
    landslides.select(landslide, { reveal: false });
  };
}

function startNote(landslides, signal) {
  const box = byId("note");
  let typedFor = null;

  function save() {
    const landslide = typedFor;
    typedFor = null;
    if (landslide) saveReview(landslides, landslide, { note: box.value.trim() });
  }

  function show() {
    const { selected } = landslides;
    box.disabled = !selected;
    if (!typedFor) box.value = selected?.unsaved?.note ?? selected?.review.note ?? "";
  }

  box.oninput = () => (typedFor = landslides.selected);
  box.onblur = save;
  box.onkeydown = (event) => {
    if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    save();
    byId("table").focus({ preventScroll: true });
  };
  landslides.on("change", show);
  landslides.on("select", () => {
    save();
    show();
  });
  signal.addEventListener("abort", save);
  addEventListener("beforeunload", (event) => typedFor && event.preventDefault(), { signal });
}
