// The divider between the baseline's scene and this job's.

import { byId } from "./dom.js";
import * as format from "./format.js";

const FAR = 1e6;

export function dateSwipe({ baseline, options }) {
  const taken = { before: baseline?.acquired_at, after: options.acquired_at };
  for (const [side, moment] of Object.entries(taken)) {
    if (moment)
      byId("swipe")
        .querySelector(`.${side}`)
        .append(`, ${format.time(moment).slice(0, 10)}`);
  }
}

/** Returns the function that turns it on or off. */
export function startSwipe(map) {
  const swipe = byId("swipe");
  const slider = swipe.querySelector("input");

  // Both sides are cut, so that ground which the baseline lacks is blank, not this job's picture.
  function cut() {
    swipe.style.setProperty("--at", `${slider.value}%`);
    const { x, y } = map.containerPointToLayerPoint([(map.getSize().x * slider.value) / 100, 0]);
    const [top, bottom] = [y - FAR, y + FAR];
    const side = (edge) =>
      swipe.hidden
        ? ""
        : `polygon(${x}px ${top}px, ${edge}px ${top}px, ${edge}px ${bottom}px, ${x}px ${bottom}px)`;
    map.getPane("before").style.clipPath = side(x - FAR);
    map.getPane("after").style.clipPath = side(x + FAR);
  }

  slider.oninput = cut;
  map.on("move resize viewreset", cut);
  return (shown) => {
    swipe.hidden = !shown;
    cut();
  };
}
