"""Seeded batches of mosaics, drawn from several sets at once."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from scarpwatch.labelled import label_landslides
from scarpwatch_training.augment import (
    AUGMENTATIONS,
    add_cloud,
    draw_view,
    draw_whole_view,
    warp,
    warp_labels,
)
from scarpwatch_training.chips import Chip
from scarpwatch_training.config import TrainingConfig

BACKGROUND_SHARE = 0.45
# Keeps easy background in play, and stops an unlabelled landslide from taking over.
EASY_BACKGROUND_WEIGHT = 0.12


@dataclass(frozen=True)
class Batch:
    images: Tensor  # (B, 3, H, W), RGB from 0 to 255
    instances: Tensor  # (B, H, W), 0 for background, else a row of `boxes` plus one
    boxes: Tensor  # (N, 4), x0, y0, x1, y1
    chip_ids: Tensor  # (B, H, W), the chip that each pixel came from

    @property
    def box_images(self) -> Tensor:
        """(N,), the crop that each box lies in."""
        last_ids = self.instances.amax((1, 2)).long().cummax(0).values
        return torch.searchsorted(last_ids, torch.arange(len(self.boxes)).to(last_ids) + 1)

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            self.images.to(device).float(),
            self.instances.to(device),
            self.boxes.to(device),
            self.chip_ids,
        )


class BatchSampler:
    """Draws each set by its weight, and more often the background that raises false alarms."""

    def __init__(self, sets: Sequence[tuple[list[Chip], float]], config: TrainingConfig) -> None:
        crop, self._style = config.crop, AUGMENTATIONS[config.augmentation]
        self.chips = [chip for chips, _ in sets for chip in chips]
        self.difficulty = np.full(len(self.chips), 0.5)
        # An epoch is as many network pixels as the chips hold.
        self.crops_per_epoch = sum(chip.mask.size * chip.zoom**2 for chip in self.chips) / crop**2
        if self._style.epoch_of_images:
            self.crops_per_epoch = len(self.chips)
        self._weights = [weight for _, weight in sets]
        self._set_ids = np.repeat(np.arange(len(sets)), [len(chips) for chips, _ in sets])
        self._background = np.array([len(chip.boxes) == 0 for chip in self.chips])
        self._areas = np.array([chip.mask.size for chip in self.chips], np.float64)
        self._crop = crop
        self._sides = config.sides
        self._seed = config.seed

    def draw(self, step: int, size: int, pool: Executor) -> Batch:
        chances = self.chances()
        side = int(np.random.default_rng([self._seed, step, size]).choice(self._sides))
        streams = [np.random.default_rng([self._seed, step, row]) for row in range(size)]
        images, masks, chip_ids = zip(
            *pool.map(lambda rng: self._mosaic(chances, side, rng), streams), strict=True
        )
        instances, boxes, count = [], [np.empty((0, 4), np.int32)], 0
        for mask in masks:
            instances.append(np.zeros_like(mask))
            for number in np.unique(mask[mask > 0]):
                labels, found = label_landslides(mask == number)
                instances[-1] += np.where(labels > 0, labels + count, 0)
                boxes.append(found)
                count += len(found)
        return Batch(
            torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2),
            torch.from_numpy(np.stack(instances)),
            torch.from_numpy(np.concatenate(boxes)).float(),
            torch.from_numpy(np.stack(chip_ids)),
        )

    def note_false_alarms(self, batch: Batch, alarms: Tensor) -> None:
        """Update each chip's difficulty from a (B, h, w) map of scores on its background."""
        stride = batch.chip_ids.shape[-1] // alarms.shape[-1]
        ids = batch.chip_ids[:, stride // 2 :: stride, stride // 2 :: stride].numpy().ravel()
        worst = np.zeros(len(self.chips))
        np.maximum.at(worst, ids, alarms.float().cpu().numpy().ravel())
        seen = np.unique(ids)
        self.difficulty[seen] += 0.3 * (worst[seen] ** 2 - self.difficulty[seen])

    def chances(self) -> NDArray[np.float64]:
        """The probability of drawing each chip."""
        need = np.sqrt(self._areas) * (self.difficulty + EASY_BACKGROUND_WEIGHT)
        chances = np.where(self._background, need, 1.0)
        for set_id, weight in enumerate(self._weights):
            members = self._set_ids == set_id
            share = min(self._background[members].mean(), BACKGROUND_SHARE)
            for group, part in (self._background, share), (~self._background, 1 - share):
                chosen = members & group
                chances[chosen] *= weight * part / max(chances[chosen].sum(), 1e-9)
        return np.asarray(chances / chances.sum())

    def _mosaic(
        self, chances: NDArray[np.float64], side: int, rng: Generator
    ) -> tuple[NDArray[np.uint8], NDArray[np.int32], NDArray[np.int32]]:
        style = self._style
        image = np.empty((side, side, 3), np.uint8)
        mask = np.empty((side, side), np.int32)
        chip_ids = np.empty((side, side), np.int32)
        for x0, y0, x1, y1 in _panes(side, style.mosaic, rng):
            chip_id = rng.choice(len(chances), p=chances)
            chip, width, height = self.chips[chip_id], x1 - x0, y1 - y0
            if width == side and chip.is_small and rng.random() < style.whole:
                view = draw_whole_view(chip, side, rng)
            else:
                resized = replace(chip, zoom=chip.zoom * (side / self._crop))
                view = draw_view(resized, width, height, style, rng)
            image[y0:y1, x0:x1] = style.recolour(warp(chip.pixels, view, width, height), rng)
            mask[y0:y1, x0:x1] = warp_labels(chip, view, width, height)
            chip_ids[y0:y1, x0:x1] = chip_id
            if rng.random() < style.cloud:
                add_cloud(image[y0:y1, x0:x1], mask[y0:y1, x0:x1], rng)
        return image, mask, chip_ids


def _panes(side: int, mosaic_share: float, rng: Generator) -> list[tuple[int, int, int, int]]:
    if rng.random() > mosaic_share:
        return [(0, 0, side, side)]
    y, top, bottom = (int(cut) for cut in rng.uniform(0.3, 0.7, 3) * side)
    return [(0, 0, top, y), (top, 0, side, y), (0, y, bottom, side), (bottom, y, side, side)]
