"""The image-and-mask layout that training and evaluation share."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from scarpwatch.errors import DatasetError

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff"}


@dataclass(frozen=True)
class LabelledImage:
    image: Path
    mask: Path

    def read_mask(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """Landslide pixels, checked against the image's (height, width)."""
        picture = read_picture(self.mask)
        # A palette's indices are the classes; its colours are only for display.
        values = np.asarray(picture if len(picture.getbands()) == 1 else picture.convert("RGB"))
        if values.ndim == 3:
            values = values.max(axis=2)
        if values.shape != shape[:2]:
            raise DatasetError(
                f"{self.mask} is {values.shape[1]} x {values.shape[0]} px, "
                f"but its image is {shape[1]} x {shape[0]} px."
            )
        # Half the peak reads 0/1 and 0/255 masks alike, and anti-aliased edges too.
        return np.asarray(values > values.max() / 2)


def read_picture(path: Path) -> Image.Image:
    try:
        with Image.open(path) as picture:
            return ImageOps.exif_transpose(picture)
    except (OSError, Image.DecompressionBombError) as error:
        raise DatasetError(f"{path} cannot be read: {error}") from error


def list_split(split: Path) -> list[LabelledImage]:
    """Pair SPLIT/images/NAME.* with SPLIT/masks/NAME.png."""
    images = _pictures_in(split / "images")
    if not images:
        raise DatasetError(
            f"{split / 'images'} holds no images. "
            "The layout is SET/SPLIT/images/NAME.* with SET/SPLIT/masks/NAME.png."
        )
    masks = {mask.stem: mask for mask in _pictures_in(split / "masks")}
    for image in images:
        if image.stem not in masks:
            raise DatasetError(
                f"{image} has no mask {split / 'masks' / image.stem}.png. "
                "Give a background image an all-black mask."
            )
    return [LabelledImage(image, masks[image.stem]) for image in images]


def label_landslides(mask: NDArray[np.generic]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Number a mask's 8-connected regions from 1, and give their x0, y0, x1, y1 boxes."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)
    boxes = np.array(stats[1:, :4], np.int32)
    boxes[:, 2:] += boxes[:, :2]
    return np.asarray(labels, np.int32), boxes


def _pictures_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.glob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    )
