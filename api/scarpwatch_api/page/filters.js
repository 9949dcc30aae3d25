// The review and change filters, the confidence slider, and why the list may be empty.

import { byId, el, fill } from "./dom.js";
import * as format from "./format.js";

export function startFilters(landslides, result) {
  startChips(landslides, "state", format.STATES, (each) => each.review.state);
  startChips(landslides, "change", format.CHANGES, (each) => each.change);
  byId("change-filter").hidden = !landslides.all.some((each) => each.change);

  const slider = byId("confidence");
  slider.min = Math.floor(result.options.confidence * 100 + 1e-6) / 100;
  slider.value = slider.min;
  // At its left end it hides nothing, whatever the scores are.
  const lowest = () => (slider.valueAsNumber > Number(slider.min) ? slider.valueAsNumber : 0);
  slider.oninput = () => landslides.setFilter({ confidence: lowest() });

  landslides.on("change", () => {
    const hidden = landslides.all.filter((each) => !landslides.isConfident(each)).length;
    const hides = hidden ? `hides ${format.count(hidden)}` : "hides none";
    byId("hides").textContent = `≥ ${format.score(slider.valueAsNumber)}, ${hides}`;
    byId("hides").classList.toggle("hiding", hidden > 0);
    byId("filters").hidden = !landslides.all.length;
    byId("table").hidden = !landslides.shown.length;
    byId("no-rows").hidden = landslides.shown.length > 0;
    if (!landslides.shown.length) byId("no-rows").textContent = whyEmpty(landslides, result);
  });
}

function startChips(landslides, name, labels, valueOf) {
  const chips = Object.entries({ "": "All", ...labels }).map(([value, label]) => {
    const onchange = () => landslides.setFilter({ [name]: value });
    const radio = el("input.unseen", { type: "radio", name, value, checked: !value, onchange });
    const tally = el("b");
    landslides.on("change", () => {
      const matching = landslides.all.filter((each) => !value || valueOf(each) === value);
      tally.textContent = format.count(matching.length);
    });
    return el("label", {}, radio, tally, " ", label);
  });
  fill(byId(`${name}-filter`), chips);
}

function whyEmpty({ all, filter }, result) {
  if (!all.length) {
    const analysed = format.share(result.analysed_fraction);
    return `The model found no landslides in the ${analysed} of the scene that it analysed.`;
  }
  const unknown = all.filter((each) => each.change === "unknown").length;
  const caveat = ` ${format.counted(unknown, "landslide")} could not be compared, and may be new.`;
  return `No landslide passes the filters.${filter.change && unknown ? caveat : ""}`;
}
