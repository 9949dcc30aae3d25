"""Photographs that are stored sideways."""

from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio.io import DatasetReader

from scarpwatch.errors import UnsuitableImageError
from scarpwatch.limits import MAX_ROTATED_PIXELS

# EXIF orientation: swap the axes, then step through the rows and the columns this way.
TURNS = {
    "2": (False, 1, -1),
    "3": (False, -1, -1),
    "4": (False, -1, 1),
    "5": (True, 1, 1),
    "6": (True, 1, -1),
    "7": (True, -1, -1),
    "8": (True, -1, 1),
}


@contextmanager
def upright(dataset: DatasetReader) -> Iterator[DatasetReader]:
    """The picture as a viewer shows it."""
    turn = TURNS.get(dataset.tags().get("EXIF_Orientation")) if dataset.driver == "JPEG" else None
    if turn is None:
        yield dataset
        return
    if dataset.width * dataset.height > MAX_ROTATED_PIXELS:
        raise UnsuitableImageError(
            f"A JPEG with an EXIF rotation may have {MAX_ROTATED_PIXELS:,} pixels. Save it upright."
        )
    swap, rows, columns = turn
    bands = dataset.read()
    bands = (bands.swapaxes(1, 2) if swap else bands)[:, ::rows, ::columns]
    count, height, width = bands.shape
    with rasterio.open("", "w+", "MEM", width, height, count, dtype=bands.dtype) as turned:
        turned.write(bands)
        turned.colorinterp = dataset.colorinterp
        del bands
        yield turned
