// The address of a job's tiles, for QGIS. It holds a read-only token, never the key.

import { el, fill } from "./dom.js";
import * as format from "./format.js";
import { requestTiles } from "./tiles.js";

const LAYERS = { scene: "Scene", heatmap: "Heatmap", unanalysed: "Not analysed" };
const HOURS = { "For a day": 24, "For a week": 168, "For 30 days": 720 };

export function qgisSection(job, tiles) {
  const title = el("h2", {}, "Tiles for QGIS");
  if (!tiles.xyz) return [title, el("p.hint", {}, "These need a georeferenced scene.")];
  const layers = Object.keys(tiles.xyz).map((name) => new Option(LAYERS[name], name));
  const layer = el("select", { "aria-label": "Layer" }, layers);
  const spans = Object.entries(HOURS).map(([label, hours]) => new Option(label, hours));
  const hours = el("select", { "aria-label": "Valid" }, spans);
  const answer = el("div", { role: "status" });

  async function onclick() {
    try {
      const { xyz, expires_at } = await requestTiles(job, hours.value);
      const value = location.origin + xyz[layer.value];
      const link = el("textarea", { value, readOnly: true, rows: 4, "aria-label": "XYZ link" });
      const reach = `Whoever has it can see this job’s pictures until ${format.time(expires_at)}.`;
      fill(answer, link, el("p.hint", {}, reach));
      link.focus();
      link.select();
    } catch (error) {
      fill(answer, el("p.fault", {}, error.message));
    }
  }

  layer.onchange = hours.onchange = () => fill(answer);
  return [
    title,
    el("p.hint", {}, "In QGIS, paste the link under Layer › Add Layer › Add XYZ Layer."),
    el("div.bar", {}, layer, hours, el("button", { onclick }, "Make link")),
    answer,
  ];
}
