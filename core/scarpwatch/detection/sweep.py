"""Running a network over a scene, window by window."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from scarpwatch.imagery.window import Window, tiles
from scarpwatch.imagery.working import View, WorkingImage

Network = Callable[[NDArray[np.uint8]], Mapping[str, NDArray[np.float32]]]


@dataclass(frozen=True)
class Tile:
    """Both windows are in blocks. The network sees `seen`; only `core` is kept."""

    core: Window
    seen: Window


def plan_tiles(image: WorkingImage, core: int, margin: int, reduction: int = 1) -> list[Tile]:
    """Cover the analysed ground with near-equal cores of at most `core` reduced blocks a side.

    Margins stop at the scene's edge, and are then rounded up so that the reduced window is whole
    blocks. Cores with nothing to analyse are left out.
    """
    area = image.blocks.over(reduction)
    width, height = (-(-side // -(-side // core)) for side in (area.width, area.height))
    planned = [
        Tile(
            tile.times(reduction).clipped(image.blocks),
            tile.grown(margin).clipped(area).times(reduction),
        )
        for tile in tiles(area, width, height)
    ]
    return [tile for tile in planned if image.occupied[tile.core.slices].any()]


def sweep(
    image: WorkingImage, planned: list[Tile], network: Network, batch_size: int, reduction: int = 1
) -> Iterator[tuple[Tile, View, dict[str, NDArray[np.float32]]]]:
    """Yield each tile with its outputs. The next batch is read while the network runs."""
    batches = list(_batches(planned, batch_size))

    def read(batch: list[Tile]) -> list[View]:
        return [image.view(tile.seen, reduction) for tile in batch]

    with ThreadPoolExecutor(1) as reader:
        ahead = [reader.submit(read, batch) for batch in batches[:1]]
        for number, batch in enumerate(batches, 1):
            views = ahead.pop().result()
            ahead += [reader.submit(read, following) for following in batches[number : number + 1]]
            outputs = network(np.stack([view.pixels for view in views]))
            for row, (tile, view) in enumerate(zip(batch, views, strict=True)):
                yield tile, view, {name: values[row] for name, values in outputs.items()}


def _batches(planned: list[Tile], size: int) -> Iterator[list[Tile]]:
    def shape(tile: Tile) -> tuple[int, int]:
        return tile.seen.width, tile.seen.height

    for _, alike in groupby(sorted(planned, key=shape, reverse=True), shape):
        group = list(alike)
        for start in range(0, len(group), size):
            yield group[start : start + size]
