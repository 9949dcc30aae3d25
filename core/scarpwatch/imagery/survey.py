"""A thinned read of a scene, to choose its stretch."""

import numpy as np
from numpy.typing import NDArray

from scarpwatch.imagery.layers import Layers
from scarpwatch.imagery.stretch import Stretch, fit_stretch
from scarpwatch.imagery.window import Window, tiles

PATCH = 16
SPOT = 64
SPOTS_A_SIDE = (16, 48)  # the second is for a scene that is nearly all fill
ENOUGH_PATCHES = 200
NEARLY_WHITE = 180
LEAST_SCENE_PIXELS = 1_100_000


def choose_stretch(layers: Layers, area: Window) -> Stretch | None:
    """A scene is stretched whatever its type, so that its bit depth cannot change the result.

    A small 8-bit picture is left as it is (None): it may be mostly landslide, and is no guide.
    """
    small = area.width * area.height < LEAST_SCENE_PIXELS
    if small and layers.dtype == np.uint8:
        return None
    for spots in SPOTS_A_SIDE:
        patches = _sample(layers, area, spots)
        if len(patches) >= ENOUGH_PATCHES or max(area.width, area.height) <= spots * SPOT:
            break
    if not len(patches):
        patches = _any_data(layers, area)
    if not len(patches):
        return None
    for factor in (1, 257, 256, 1 / 255) if small else ():  # 8 bits, saved in a wider type
        levels = patches / factor
        if 64 <= levels.max() < 255.5 and np.abs(levels - levels.round().clip(0)).max() < 1e-3:
            return Stretch.linear(255 * factor)
    if layers.dtype == np.uint8 and np.percentile(patches, 10) > NEARLY_WHITE:
        return None  # cloud or snow all over, which must stay white to be known as such
    return fit_stretch(patches, layers.zero)


def _sample(layers: Layers, area: Window, spots: int) -> NDArray[np.float64]:
    """The spots depend on the area alone, so tiles and strips give the same stretch."""
    width, height = min(SPOT, area.width), min(SPOT, area.height)
    xs = np.linspace(area.x0, area.x1 - width, min(spots, -(-area.width // SPOT)), dtype=int)
    ys = np.linspace(area.y0, area.y1 - height, min(spots, -(-area.height // SPOT)), dtype=int)
    windows = [Window(x, y, x + width, y + height) for y in ys.tolist() for x in xs.tolist()]
    return np.concatenate([_patches(layers, window) for window in windows])


def _any_data(layers: Layers, area: Window) -> NDArray[np.float64]:
    """Search all of the area for a sliver of data that the spots missed."""
    for window in tiles(area, area.width, 2 * SPOT):
        if len(patches := _patches(layers, window)):
            break
    return patches


def _patches(layers: Layers, window: Window) -> NDArray[np.float64]:
    values = layers.read(window)
    rows, columns = window.height // PATCH, window.width // PATCH
    whole = slice(rows * PATCH), slice(columns * PATCH)
    valid = values.valid[whole].reshape(rows, PATCH, columns, PATCH).mean(axis=(1, 3)) == 1
    cut = values.bands[:, *whole].reshape(3, rows, PATCH, columns, PATCH).transpose(1, 3, 0, 2, 4)
    return np.asarray(cut[valid], np.float64)
