"""Holding ground out for validation, so that no place and no landslide is on both sides."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from scarpwatch.errors import DatasetError, UnreadableImageError, UnsuitableImageError
from scarpwatch.imagery.scene import open_scene
from scarpwatch.options import JobOptions

VAL_SHARE = 0.2
TOUCHING = 1e-3  # of a place's area: less is a shared border, not shared ground


def split_by_place(places: Sequence[BaseGeometry], weights: Sequence[float]) -> list[str | None]:
    """Name each place train or val: val is one end of the region, with a fifth of the weight.

    Places are in longitude and latitude. One that overlaps training ground is left out, as None.
    """
    shapes = np.array(places, object)
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    ground = centres * [np.cos(np.radians(centres[:, 1].mean())), 1]
    order = np.argsort(ground[:, np.ptp(ground, axis=0).argmax()], kind="stable")
    before = np.empty(len(shapes))
    before[order] = np.cumsum(np.array(weights)[order]) - np.array(weights)[order] / 2
    held_out = before > (1 - VAL_SHARE) * sum(weights)

    names: list[str | None] = ["val" if each else "train" for each in held_out]
    trained = shapes[~held_out]
    rows, others = shapely.STRtree(trained).query(shapes)
    shared = shapely.area(shapely.intersection(shapes[rows], trained[others]))
    for row in rows[held_out[rows] & (shared > TOUCHING * shapely.area(shapes[rows]))]:
        names[row] = None
    return names


def footprint_of(image: Path, options: JobOptions) -> BaseGeometry | None:
    try:
        with open_scene(image, options) as scene:
            return scene.georeference.frame if scene.georeference else None
    except (UnreadableImageError, UnsuitableImageError) as error:
        raise DatasetError(f"{image}: {error}") from error
