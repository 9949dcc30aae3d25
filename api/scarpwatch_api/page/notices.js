// Faults that stay on the screen until they are mended or dismissed, and words for screen readers.

import { byId, el } from "./dom.js";

const shown = new Map();

/** One notice a topic. `actions` maps a button's label to what it does. */
export function showNotice(topic, text, actions = { Dismiss: () => clearNotice(topic) }) {
  if (shown.get(topic)?.firstChild.textContent === text) return;
  clearNotice(topic);
  const buttons = Object.entries(actions).map(([label, onclick]) =>
    el("button", { onclick }, label),
  );
  shown.set(topic, el("div.notice", {}, el("span", {}, text), buttons));
  byId("notices").append(shown.get(topic));
}

export function clearNotice(topic) {
  shown.get(topic)?.remove();
  shown.delete(topic);
}

export function speak(text) {
  byId("spoken").textContent = text;
}
