"""Running a model over a labelled split, and keeping what the scores need."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask
from rasterio.features import rasterize

from scarpwatch.detection.analysis import analyse
from scarpwatch.errors import DatasetError, UnreadableImageError, UnsuitableImageError
from scarpwatch.imagery.scene import open_scene
from scarpwatch.labelled import LabelledImage, label_landslides, list_split
from scarpwatch.models.runtime import Model
from scarpwatch.options import MIN_CONFIDENCE, JobOptions
from scarpwatch.progress import Progress, ignore_progress

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Shape:
    box: Box  # x0, y0, x1, y1
    mask: Any  # run-length encoded
    score: float = 1.0


@dataclass(frozen=True)
class Observation:
    width: int
    height: int
    truths: list[Shape]
    found: list[Shape]  # all that score MIN_CONFIDENCE or more, best first


def observe_split(
    split: Path, model: Model, options: JobOptions, progress: Progress = ignore_progress
) -> list[Observation]:
    items = list_split(split)
    options = options.model_copy(update={"confidence": MIN_CONFIDENCE, "heatmap": False})
    observations = []
    for done, item in enumerate(items, 1):
        try:
            observations.append(_observe(item, model, options))
        except (UnreadableImageError, UnsuitableImageError) as error:
            raise DatasetError(f"{item.image}: {error}") from error
        progress(done / len(items))
    return observations


def _observe(item: LabelledImage, model: Model, options: JobOptions) -> Observation:
    with (
        open_scene(item.image, options) as scene,
        analyse(scene, model, options, ignore_progress) as analysis,
    ):
        shape = scene.area.height, scene.area.width
        found = [
            Shape(
                each.outline.bounds,
                encode(rasterize([each.outline], shape, dtype="uint8")),
                each.score,
            )
            for each in analysis.landslides
        ]
    labels, boxes = label_landslides(item.read_mask(shape))
    truths = [Shape(tuple(box), encode(labels == i)) for i, box in enumerate(boxes.tolist(), 1)]
    return Observation(shape[1], shape[0], truths, found)


def encode(mask: NDArray[Any]) -> Any:
    return coco_mask.encode(np.asfortranarray(mask, np.uint8))
