"""Labelled images, held in memory for sampling."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, TiffImageFile

from scarpwatch.errors import DatasetError, InvalidOptionError
from scarpwatch.labelled import LabelledImage, Region, label_landslides, read_each, read_picture
from scarpwatch.labels.sets import open_labelled
from scarpwatch.scale import WorkingScale, is_chip
from scarpwatch_training.config import TrainingSet


@dataclass(frozen=True)
class Chip:
    pixels: NDArray[np.uint8]
    mask: NDArray[np.uint8]
    boxes: NDArray[np.int32]
    pixel_size_m: float
    zoom: float
    outlined: bool = True  # else `mask` only holds boxes
    # Each landslide's number, where some touch and so `mask` cannot tell them apart.
    owners: NDArray[np.uint16] | None = None

    @property
    def is_small(self) -> bool:
        return is_chip(*(side * self.zoom for side in self.mask.shape))


def load_chips(
    labelled: TrainingSet, split: str, scale: WorkingScale, bands: str | None = None
) -> list[Chip]:
    with open_labelled(labelled.path, split, bands) as images:
        return read_each(images, partial(_load_chip, labelled, scale))


def _load_chip(labelled: TrainingSet, scale: WorkingScale, item: LabelledImage) -> Chip:
    size = item.pixel_size_m or labelled.pixel_size_m
    if size is None:
        raise InvalidOptionError(
            f"Give the set's pixel size in metres after a colon: {labelled.path}:0.8"
        )
    picture = read_picture(item.image)
    if picture.mode not in {"RGB", "RGBA", "P"}:
        raise DatasetError(f"{item.image} has mode {picture.mode}; training needs 8-bit RGB.")
    with Image.open(item.image) as stored:
        # Pillow would keep only the high byte, which turns reflectance black.
        if isinstance(stored, TiffImageFile) and max(stored.tag_v2.get(BITSPERSAMPLE, (8,))) > 8:
            raise DatasetError(
                f"{item.image} has more than 8 bits. Save it as 8-bit RGB, or give its labels as "
                "a vector inventory."
            )
    pixels = np.asarray(picture.convert("RGB"))
    regions = item.read_regions((picture.height, picture.width))
    owners = _numbered(regions, (picture.height, picture.width))
    mask = (owners > 0).astype(np.uint8) * np.uint8(255)
    return Chip(
        pixels,
        mask,
        np.array([region.box for region in regions], np.int32).reshape(-1, 4),
        size,
        scale.zoom(size),
        all(region.outlined for region in regions),
        owners if len(label_landslides(mask)[1]) < len(regions) else None,
    )


def _numbered(regions: list[Region], shape: tuple[int, int]) -> NDArray[np.uint16]:
    """Small landslides go on top, so that a large one does not hide them."""
    owners = np.zeros(shape, np.uint16)
    for number, region in enumerate(sorted(regions, key=lambda each: -each.mask.sum()), 1):
        owners[region.box.slices][region.mask] = number
    return owners
