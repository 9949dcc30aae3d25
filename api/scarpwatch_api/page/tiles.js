// The picture layers, and the token in their addresses, which is renewed before it expires.

import { call, jobPath } from "./api.js";
import { byId } from "./dom.js";
import * as L from "./leaflet-src.esm.js";
import { toBounds } from "./map.js";
import { clearNotice, showNotice } from "./notices.js";
import { startSwipe } from "./swipe.js";

const SHORTEST_RENEWAL_MS = 10_000;
const STACKING = ["before", "scene", "heatmap", "unanalysed"];

export function requestTiles(job, hours) {
  return call(`${jobPath(job.id)}/tile-token${hours ? `?hours=${hours}` : ""}`, { method: "POST" });
}

export function startTiles(map, job, tiles, signal) {
  for (const pane of ["before", "after"]) map.createPane(pane).style.zIndex = 200;
  const layers = {};
  for (const [name, url] of Object.entries(tiles.pixels)) {
    layers[name] = L.tileLayer(url, {
      pane: name === "before" ? "before" : "after",
      className: `layer-${name}`,
      zIndex: STACKING.indexOf(name),
      bounds: toBounds([0, 0, tiles.width, tiles.height]),
      minZoom: map.getMinZoom(),
      maxZoom: map.getMaxZoom(),
      minNativeZoom: 0,
      maxNativeZoom: tiles.max_zoom,
    });
  }
  layers.scene?.addTo(map);
  offer(map, layers.unanalysed, "show-unanalysed");
  offer(map, layers.before, "show-before", startSwipe(map));
  offer(map, layers.heatmap, "show-heatmap", (shown) => (byId("heat").hidden = !shown));
  byId("heat-colours").style.backgroundImage = `linear-gradient(to right, ${tiles.heat_colours})`;
  byId("heat-opacity").oninput = () =>
    layers.heatmap?.setOpacity(byId("heat-opacity").valueAsNumber);
  byId("heat-opacity").oninput();
  keepTokenFresh(job, tiles, layers, signal);
}

function offer(map, layer, checkboxId, onToggle) {
  const checkbox = byId(checkboxId);
  if (!layer) return checkbox.parentElement.remove();
  checkbox.onchange = () => {
    if (checkbox.checked) layer.addTo(map);
    else layer.remove();
    onToggle?.(checkbox.checked);
  };
  checkbox.onchange();
}

function keepTokenFresh(job, first, layers, signal) {
  let timer;
  let renewing = false;
  let redrawnAt = -Infinity;

  function schedule({ expires_at }) {
    clearTimeout(timer);
    const halfLife = (Date.parse(expires_at) - Date.now()) / 2;
    timer = setTimeout(renew, Math.max(SHORTEST_RENEWAL_MS, halfLife));
  }

  async function renew({ redraw = false } = {}) {
    const tiles = await requestTiles(job).catch(() => null);
    if (signal.aborted) return;
    if (!tiles) return redraw && report();
    schedule(tiles);
    for (const [name, layer] of Object.entries(layers)) {
      if (tiles.pixels[name]) layer.setUrl(tiles.pixels[name], true);
      if (redraw) layer.redraw();
    }
  }

  async function reload() {
    clearNotice("tiles");
    renewing = true;
    await renew({ redraw: true });
    renewing = false;
    redrawnAt = Date.now();
  }

  function report() {
    showNotice("tiles", "Parts of the picture could not be loaded.", { "Load again": reload });
  }

  // A tile does not tell why it failed. The usual cause is a computer that slept past the timer.
  function onTileError() {
    if (renewing || signal.aborted) return;
    if (Date.now() - redrawnAt > SHORTEST_RENEWAL_MS) reload();
    else report();
  }

  for (const layer of Object.values(layers)) layer.on("tileerror", onTileError);
  schedule(first);
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    clearNotice("tiles");
  });
}
