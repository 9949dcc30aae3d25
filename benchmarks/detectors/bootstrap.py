"""AP50 over resampled chips. The same seed draws the same chips, so two models can be paired."""

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from scarpwatch.evaluation.observe import Observation, Shape
from scarpwatch.evaluation.scores import MATCH_IOU, average_precision

DRAWS = 2000
RECALLS = np.linspace(0, 1, 101)


def resampled_ap50(chips: list[Observation], kind: str) -> NDArray[np.float64]:
    """The AP50 of the chips as they are, then of each draw. `kind` is bbox or segm."""
    rows = [
        (-shape.score, number, hit)
        for number, chip in enumerate(chips)
        for shape, hit in zip(chip.found, _hits(chip, kind), strict=True)
    ]
    ranked = np.array(sorted(rows, key=lambda row: row[0])).reshape(-1, 3)
    owners, hits = ranked[:, 1].astype(int), ranked[:, 2]
    truths = np.array([len(chip.truths) for chip in chips])
    even = np.full(len(chips), 1 / len(chips))
    draws = np.random.default_rng(0).multinomial(len(chips), even, DRAWS)
    scores = []
    for copies in [np.ones(len(chips)), *draws]:
        found = (copies[owners] * hits).cumsum()
        precision = np.append(found / copies[owners].cumsum().clip(min=1), 0)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        scores.append(envelope[np.searchsorted(found / (copies @ truths), RECALLS)].mean())
    if not np.isclose(scores[0], average_precision(chips, kind)[0]):
        raise RuntimeError("This AP50 differs from pycocotools'.")
    return np.array(scores)


def with_interval(scores: NDArray[np.float64], sign: str = "") -> str:
    low, high = np.percentile(100 * scores[1:], [2.5, 97.5])
    return f"{100 * scores[0]:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def _hits(chip: Observation, kind: str) -> list[bool]:
    def shapes(group: list[Shape]) -> object:
        if kind == "segm":
            return [shape.mask for shape in group]
        corners = np.array([shape.box for shape in group], float)
        return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])

    if not (chip.found and chip.truths):
        return [False] * len(chip.found)
    overlaps = coco_mask.iou(shapes(chip.found), shapes(chip.truths), [0] * len(chip.truths))
    hits = []
    for row in overlaps:
        hits.append(row.max() >= MATCH_IOU)
        if hits[-1]:
            overlaps[:, row.argmax()] = 0
    return hits
