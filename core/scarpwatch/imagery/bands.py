"""Which bands are red, green and blue, and which, if any, is transparency."""

import re

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from scarpwatch.errors import InvalidOptionError, UnsuitableImageError

Rgb = tuple[int, int, int]
COLOUR_NAMES = (
    r"(.*[\W_])?red( band)?|r",
    r"(.*[\W_])?green( band)?|g",
    r"(.*[\W_])?blue( band)?|b",
)
NUMBERED_NAMES = ("b4", "b3", "b2")


def choose_bands(dataset: DatasetReader, asked: str | None) -> Rgb:
    if is_palette(dataset):
        return (1, 1, 1)
    if dataset.count < 3:
        raise UnsuitableImageError(
            f"The image has {'a single band' if dataset.count == 1 else 'only two bands'}, "
            "but the models need red, green and blue."
        )
    if asked:
        red, green, blue = (int(number) for number in asked.split(","))
        if max(red, green, blue) > dataset.count:
            raise InvalidOptionError(
                f"bands: {asked} was asked for, but the image has {dataset.count} bands."
            )
        return red, green, blue
    found = _from_names(dataset) or _from_tags(dataset)
    if found is None:
        raise InvalidOptionError(
            f"The file does not say which of its {dataset.count} bands are red, green and blue. "
            "Give their numbers in `bands`, such as 3,2,1 for a blue-first file."
        )
    return found


def is_palette(dataset: DatasetReader) -> bool:
    return bool(dataset.colorinterp[0] == ColorInterp.palette)


def alpha_band(dataset: DatasetReader, colours: Rgb) -> int | None:
    """The band that is transparency. GDAL also gives that tag to a fourth band of infrared."""
    for number, meaning in enumerate(dataset.colorinterp, 1):
        if meaning == ColorInterp.alpha and number not in colours:
            return number if dataset.driver == "PNG" or _is_on_or_off(dataset, number) else None
    return None


def _is_on_or_off(dataset: DatasetReader, band: int) -> bool:
    shape = min(dataset.height, 64), min(dataset.width, 256)
    values = dataset.read(band, out_shape=shape)
    values = values[values > 0]
    return not values.size or bool(np.mean(values == values.max()) > 0.8)


def _names(dataset: DatasetReader) -> list[str]:
    """In lower case, and with "B04, central wavelength 665 nm" as "b4"."""
    names = ((name or "").split(",")[0].strip().lower() for name in dataset.descriptions)
    return [re.sub(r"^b0(?=\d)", "b", name) for name in names]


def _is_sentinel_2(names: list[str]) -> bool:
    """B4, B3 and B2 are red, green and blue there, but not on Landsat 7 or Gaofen.

    A file that counts its bands from B1 could be from any sensor, unless it has B8A.
    """
    return "b8a" in names or ("b1" not in names and ("b8" in names or len(names) == 3))


def _from_names(dataset: DatasetReader) -> Rgb | None:
    names = _names(dataset)
    for patterns in [COLOUR_NAMES, NUMBERED_NAMES] if _is_sentinel_2(names) else [COLOUR_NAMES]:
        red, green, blue = (
            [
                number
                for number, name in enumerate(names, 1)
                if re.fullmatch(pattern, name) and not re.search("infra|coastal", name)
            ]
            for pattern in patterns
        )
        if len(red) == len(green) == len(blue) == 1:
            return red[0], green[0], blue[0]
    return None


def _from_tags(dataset: DatasetReader) -> Rgb | None:
    tags = list(dataset.colorinterp)
    wanted = ColorInterp.red, ColorInterp.green, ColorInterp.blue
    if not all(colour in tags for colour in wanted):
        # Three 8-bit bands are a picture. Whether they get tags depends only on the writer.
        untagged = set(tags) <= {ColorInterp.gray, ColorInterp.undefined}
        if not (untagged and dataset.dtypes == ("uint8",) * 3):
            return None
        tags = list(wanted)
    red, green, blue = (tags.index(colour) + 1 for colour in wanted)
    # GDAL tags 8-bit bands as RGB or RGBA unasked. Names, or a fourth that is no alpha, show that.
    names = _names(dataset)
    if any(
        re.search(r"nir|infra|swir|^b([4-9]|\d\d)|^v[vh]", names[i - 1]) for i in (red, green, blue)
    ):
        return None
    default_tags = tags == [*wanted, ColorInterp.alpha]
    if default_tags and alpha_band(dataset, (red, green, blue)) is None:
        return None
    return red, green, blue
