"""How much of the scene could be looked at."""

from dataclasses import replace

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import shapes
from shapely.geometry.base import BaseGeometry

from scarpwatch.detection.findings import Landslide
from scarpwatch.imagery.preview import Preview

CLOUD_LEVEL = 185  # in all three bands; about twice the level of ordinary ground
CLOUD_WIDTH_M = 60.0
FOOTPRINT_SIDE = 1024


def remove_cloud(preview: Preview, landslides: list[Landslide], pixel_size_m: float) -> float:
    """Mark wide, bright, white ground as not analysed, and return its share of the scene.

    It runs after detection and spares what was found, since a fresh scar can be as white.
    """
    white = cv2.inRange(preview.pixels, np.full(3, CLOUD_LEVEL), np.full(3, 255))
    width = int(np.clip(CLOUD_WIDTH_M / pixel_size_m * preview.scale[0], 7, 101)) | 1
    cloud = cv2.morphologyEx(white, cv2.MORPH_OPEN, np.ones((width, width), np.uint8))
    if not cv2.countNonZero(cloud):
        return 0.0
    for landslide in landslides:
        rings = preview.rings(landslide.outline)
        cv2.fillPoly(cloud, rings, (0,))
        cv2.polylines(cloud, rings, True, (0,), 3)
    hidden = (cloud > 0) & (preview.analysed > 0)
    preview.analysed[hidden] = 0
    return float(hidden.mean())


def mark_cut_off(preview: Preview, landslides: list[Landslide]) -> list[Landslide]:
    """Mark as truncated the landslides that lie beside ground that was not analysed."""
    clear = cv2.erode(preview.analysed, np.ones((9, 9), np.uint8))
    marked = []
    for landslide in landslides:
        x, y = np.concatenate(preview.rings(landslide.outline)).T
        touches = not clear[y.clip(0, clear.shape[0] - 1), x.clip(0, clear.shape[1] - 1)].all()
        marked.append(replace(landslide, truncated=landslide.truncated or touches))
    return marked


def footprint(preview: Preview) -> BaseGeometry:
    """The analysed ground in source pixels, drawn to about a thousandth of the scene's side."""
    if preview.analysed.all():
        return shapely.box(*preview.source)
    coarse = _reduced(preview.analysed)
    traced = (shape["coordinates"] for shape, _ in shapes(coarse, mask=coarse))
    parts = [shapely.Polygon(rings[0], rings[1:]) for rings in traced]
    cell = np.array([preview.source.width, preview.source.height]) / coarse.shape[::-1]
    return shapely.transform(shapely.MultiPolygon(parts), lambda points: points * cell)


def _reduced(mask: NDArray[np.uint8]) -> NDArray[np.uint8]:
    step = -(-max(mask.shape) // FOOTPRINT_SIDE)
    size = -(-mask.shape[1] // step), -(-mask.shape[0] // step)
    return np.asarray(cv2.resize(mask * 255, size, interpolation=cv2.INTER_AREA) > 0, np.uint8)
