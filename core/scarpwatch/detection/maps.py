"""A dense model's maps for a whole scene, averaged over several views of it."""

from collections.abc import Mapping
from contextlib import ExitStack

import cv2
import numpy as np
from numpy.typing import NDArray

from scarpwatch.detection.sweep import Network, plan_tiles, sweep
from scarpwatch.imagery.canvas import Canvas
from scarpwatch.imagery.grid import BLOCK
from scarpwatch.imagery.window import Window
from scarpwatch.imagery.working import WorkingImage
from scarpwatch.progress import Progress

STRIDE = 4
CELLS = BLOCK // STRIDE
PROBABILITY, SCORE, ANALYSED = range(3)
CORE_BLOCKS = 32
MARGIN_BLOCKS = 3
COARSE_WEIGHT = 1 / 3


def build_maps(
    image: WorkingImage, network: Network, batch_size: int, progress: Progress
) -> Canvas:
    cells = image.grid.cells(STRIDE)
    halved = cells.over(2)
    coarse_tiles = plan_tiles(image, CORE_BLOCKS, MARGIN_BLOCKS, 2)
    fine_tiles = plan_tiles(image, CORE_BLOCKS, MARGIN_BLOCKS)
    with Canvas(halved.width, halved.height, 2) as coarse, ExitStack() as on_failure:
        maps = on_failure.enter_context(Canvas(cells.width, cells.height, 3))
        for done, (tile, _, outputs) in enumerate(
            sweep(image, coarse_tiles, network, batch_size, 2), 1
        ):
            core = tile.core.within(tile.seen).times(CELLS // 2)
            coarse.write(tile.core.times(CELLS // 2), _levels(_layers(outputs)[core.slices]))
            progress(0.2 * done / len(coarse_tiles))
        for done, (tile, view, outputs) in enumerate(
            sweep(image, fine_tiles, network, batch_size), 1
        ):
            core = tile.core.within(tile.seen).times(CELLS)
            fine = _layers(outputs)[core.slices]
            fused = fine + COARSE_WEIGHT * (_enlarged(coarse, tile.core.times(CELLS), 2) - fine)
            analysed = view.analysed(STRIDE)[core.slices][..., None]
            maps.write(tile.core.times(CELLS), _levels(np.dstack([fused * analysed, analysed])))
            progress(0.2 + 0.8 * done / len(fine_tiles))
        on_failure.pop_all()
    return maps


def _layers(outputs: Mapping[str, NDArray[np.float32]]) -> NDArray[np.float32]:
    probability = outputs["probability"][0]
    return np.dstack([probability, cv2.resize(outputs["score"][0], probability.shape[::-1])])


def _enlarged(coarse: Canvas, cells: Window, factor: int) -> NDArray[np.float32]:
    around = cells.over(factor).grown(1)
    values = cv2.resize(coarse.read_extended(around).astype(np.float32), None, fx=factor, fy=factor)
    return np.asarray(values[cells.within(around.times(factor)).slices] / 255, np.float32)


def _levels(values: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(values * 255 + 0.5, np.uint8)
