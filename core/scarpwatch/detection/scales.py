"""Choosing between the outlines that two looks give for the same ground."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely

from scarpwatch.detection.findings import Landslide

NEAR_SCORE = 0.1
# Known landslides that fill less of an offered outline than this are only pieces of it.
FILLED_SHARE = 0.4
UNSEEN_SCORE = 0.2


def combine(
    known: list[Landslide], offered: list[Landslide], weight: float
) -> tuple[list[Landslide], list[Landslide]]:
    """All landslides, none overlapping, and those of `offered` that were taken.

    `weight` is an offer's share in its own score. The rest is what was known of that ground, so
    that a coarse look, which mistakes whole villages and quarries, cannot convince alone.
    """
    outlines = np.array([each.outline for each in known], object)
    offers = np.array([each.outline for each in offered], object)
    touching = defaultdict(list)
    for offer, index in shapely.STRtree(outlines).query(offers, "intersects").T.tolist():
        touching[offer].append(index)

    taken: list[Landslide] = []
    replaced: set[int] = set()
    for number, offer in sorted(enumerate(offered), key=lambda pair: -pair[1].score):
        indices = [index for index in touching[number] if index not in replaced]
        rivals = [known[index] for index in indices]
        if not rivals or _prevails(offer, rivals):
            best = max((each.score for each in rivals), default=UNSEEN_SCORE)
            score = best + weight * max(offer.score - best, 0)
            taken.append(replace(offer, score=round(score, 4)))
            replaced.update(indices)
    return [each for index, each in enumerate(known) if index not in replaced] + taken, taken


def _prevails(offer: Landslide, rivals: list[Landslide]) -> bool:
    area = offer.outline.area
    filled = sum((each.outline & offer.outline).area for each in rivals) / area >= FILLED_SHARE
    strong = [each for each in rivals if each.score >= offer.score - NEAR_SCORE]
    blurs_neighbours = filled and len(strong) >= 2
    sees_only_a_part = any(each.outline.area > 2 * area for each in strong)
    if blurs_neighbours or sees_only_a_part:
        return False
    return offer.score > max(each.score for each in rivals) - (0 if filled else NEAR_SCORE)
