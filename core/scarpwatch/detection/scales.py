"""Choosing between the outlines that two looks give for the same ground."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely

from scarpwatch.detection.findings import Landslide
from scarpwatch.detection.outlines import polygons_of

NEAR_SCORE = 0.1
# Known landslides that fill less of an offered outline than this are only pieces of it.
FILLED_SHARE = 0.6
LEAST_SHARE = 0.3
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
        near = [index for index in touching[number] if index not in replaced]
        indices = [index for index in near if _same_ground(offer, known[index])]
        rivals = [known[index] for index in indices]
        if rivals and not (_prevails(offer, rivals) and (weight == 1 or _borne_out(offer, rivals))):
            continue
        outline = offer.outline
        for index in set(near) - set(indices):
            outline = polygons_of(outline - known[index].outline)
        best = max((each.score for each in rivals), default=UNSEEN_SCORE)
        score = best + weight * max(offer.score - best, 0)
        taken.append(replace(offer, outline=outline, score=round(score, 4)))
        replaced.update(indices)
    return [each for index, each in enumerate(known) if index not in replaced] + taken, taken


def _same_ground(first: Landslide, second: Landslide) -> bool:
    smaller = min(first.outline.area, second.outline.area)
    return (first.outline & second.outline).area >= smaller / 2


def _borne_out(offer: Landslide, rivals: list[Landslide]) -> bool:
    """One small scar in a village does not make the village a landslide."""
    best = max(each.score for each in rivals)
    sure = [each for each in rivals if each.score >= best - 2 * NEAR_SCORE]
    return _share(offer, sure) >= LEAST_SHARE


def _share(offer: Landslide, rivals: list[Landslide]) -> float:
    return sum((each.outline & offer.outline).area for each in rivals) / offer.outline.area


def _prevails(offer: Landslide, rivals: list[Landslide]) -> bool:
    area = offer.outline.area
    share = _share(offer, rivals)
    strong = [each for each in rivals if each.score >= offer.score - NEAR_SCORE]
    blurs_neighbours = len(strong) >= 2 and share >= (
        FILLED_SHARE if len(strong) < 4 else LEAST_SHARE
    )
    sees_only_a_part = any(each.outline.area > 2 * area for each in strong)
    if blurs_neighbours or sees_only_a_part:
        return False
    best = max(each.score for each in rivals)
    return offer.score > best - (0 if share >= FILLED_SHARE else NEAR_SCORE)
