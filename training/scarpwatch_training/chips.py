"""Labelled images, held in memory for sampling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scarpwatch.errors import DatasetError
from scarpwatch.labelled import LabelledImage, label_landslides, list_split, read_picture
from scarpwatch.scale import WorkingScale, is_chip
from scarpwatch_training.config import TrainingSet


@dataclass(frozen=True)
class Chip:
    pixels: NDArray[np.uint8]
    mask: NDArray[np.uint8]
    boxes: NDArray[np.int32]
    zoom: float

    @property
    def is_small(self) -> bool:
        return is_chip(*(side * self.zoom for side in self.mask.shape))


def load_chips(labelled: TrainingSet, split: str, scale: WorkingScale) -> list[Chip]:
    zoom = scale.zoom(labelled.pixel_size_m)
    return [_load_chip(item, zoom) for item in list_split(labelled.path / split)]


def _load_chip(item: LabelledImage, zoom: float) -> Chip:
    picture = read_picture(item.image)
    if picture.mode not in {"RGB", "RGBA", "P"}:
        raise DatasetError(f"{item.image} has mode {picture.mode}; training needs 8-bit RGB.")
    pixels = np.asarray(picture.convert("RGB"))
    mask = item.read_mask(pixels.shape)
    return Chip(pixels, mask.astype(np.uint8) * np.uint8(255), label_landslides(mask)[1], zoom)
