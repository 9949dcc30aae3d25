// Drawing a landslide that the model missed, corner by corner.

import { byId } from "./dom.js";
import * as L from "./leaflet-src.esm.js";
import { magnification, toLatLng } from "./map.js";

const SAME_SPOT_PX = 6;
const HINT = "Click around the landslide’s edge.";

export function startDrawing(map, { width, height }, addDrawn, signal) {
  const [bar, hint, surface] = ["drawing", "draw-hint", "map"].map(byId);
  const sketch = L.layerGroup().addTo(map);
  let corners = [];
  let saving = false;

  function render(fault) {
    const style = { className: "sketch", interactive: false };
    sketch.clearLayers();
    if (corners.length) sketch.addLayer(L.polygon(corners.map(toLatLng), style));
    for (const corner of corners)
      sketch.addLayer(L.circleMarker(toLatLng(corner), { ...style, radius: 3 }));
    hint.textContent = fault ?? (saving ? "Saving…" : HINT);
    hint.classList.toggle("fault", Boolean(fault));
    byId("draw-save").disabled = saving || corners.length < 3;
    byId("draw-back").disabled = saving || !corners.length;
    byId("draw-cancel").disabled = saving;
  }

  function setDrawing(drawing) {
    corners = [];
    bar.hidden = !drawing;
    surface.classList.toggle("drawing", drawing);
    map.doubleClickZoom[drawing ? "disable" : "enable"]();
    render();
    surface.focus();
  }

  function addCorner({ lng, lat }) {
    if (bar.hidden || saving) return;
    const within = (value, most) => Math.round(Math.max(0, Math.min(most, value)) * 10) / 10;
    const [x, y] = [within(lng, width), within(lat, height)];
    const isAt = (corner) =>
      corner && Math.hypot(corner[0] - x, corner[1] - y) * magnification(map) < SAME_SPOT_PX;
    if (isAt(corners[0])) return byId("draw-save").click();
    if (!isAt(corners.at(-1))) corners.push([x, y]);
    render();
  }

  async function save() {
    saving = true;
    render();
    const outline = { type: "Polygon", coordinates: [[...corners, corners[0]]] };
    const fault = await addDrawn(outline).catch((error) => `Not saved. ${error.message}`);
    saving = false;
    if (signal.aborted) return;
    if (fault) render(fault);
    else setDrawing(false);
  }

  map.on("click", ({ latlng }) => addCorner(latlng));
  map.on("dblclick", () => bar.hidden || byId("draw-save").click());
  surface.addEventListener("keydown", (event) => {
    if (event.key !== " " || bar.hidden) return;
    event.preventDefault();
    addCorner(map.getCenter());
  });
  byId("draw").onclick = () => bar.hidden && setDrawing(true);
  byId("draw-cancel").onclick = () => setDrawing(false);
  byId("draw-save").onclick = save;
  byId("draw-back").onclick = () => {
    corners.pop();
    render();
    surface.focus();
  };
}
