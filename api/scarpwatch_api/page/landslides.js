// A job's landslides: which are shown, in what order, and which one is selected.

import { CHANGES, STATES } from "./format.js";

const rankIn = (names, name) => (name ? Object.keys(names).indexOf(name) : null);
const SORT_KEYS = {
  id: (each) => each.id,
  score: (each) => each.score,
  area: (each) => each.area_m2,
  change: (each) => rankIn(CHANGES, each.change),
  asset: (each) => each.asset_distance_m,
  state: (each) => rankIn(STATES, each.review.state),
};

/** Tells of "change" when the shown landslides or their reviews differ, and of "select". */
export class Landslides extends EventTarget {
  filter = { state: "", change: "", confidence: 0 };
  order = { column: "score", descending: true };
  shown = [];
  selected = null;

  constructor(job, all) {
    super();
    this.job = job;
    this.all = all;
  }

  on(name, listener) {
    this.addEventListener(name, (event) => listener(event.detail));
  }

  /** A drawn landslide has no score, and the slider never hides it. */
  isConfident(landslide) {
    return (landslide.score ?? 1) >= this.filter.confidence;
  }

  refresh() {
    const { state, change } = this.filter;
    const key = SORT_KEYS[this.order.column];
    const sign = this.order.descending ? -1 : 1;
    this.shown = this.all
      .filter((each) => this.isConfident(each))
      .filter(
        (each) => (!state || each.review.state === state) && (!change || each.change === change),
      )
      .sort(
        (a, b) => (key(a) == null) - (key(b) == null) || sign * (key(a) - key(b)) || a.id - b.id,
      );
    this.dispatchEvent(new CustomEvent("change"));
  }

  setFilter(values) {
    Object.assign(this.filter, values);
    this.refresh();
    if (!this.shown.includes(this.selected)) this.select(null);
  }

  /** `reveal` moves the map to it. */
  select(landslide, { reveal = true } = {}) {
    this.selected = landslide ?? null;
    this.dispatchEvent(new CustomEvent("select", { detail: { reveal } }));
  }

  step(rows) {
    const target = this.shown.indexOf(this.selected) + rows;
    this.select(this.shown[Math.max(0, Math.min(this.shown.length - 1, target))]);
  }

  /** The first one to review below the selected one, going on from the top. */
  nextToReview() {
    const row = this.shown.indexOf(this.selected);
    const others = [...this.shown.slice(row + 1), ...this.shown.slice(0, Math.max(0, row))];
    return others.find((each) => each.review.state === "unreviewed");
  }
}
