"""Choosing between the outlines that two scales give for the same ground."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely

from scarpwatch.detection.findings import Landslide

# Known landslides that fill less of an outline than this are only pieces of it.
PIECES_SHARE = 0.4
PIECES_SCORE_MARGIN = 0.1
# Two or more that fill this much, and score nearly as well, are neighbours that it has blurred.
NEIGHBOURS_SHARE = 0.4
NEIGHBOURS_SCORE_MARGIN = 0.1


def combine(
    known: list[Landslide], offered: list[Landslide]
) -> tuple[list[Landslide], list[Landslide]]:
    """All landslides, none overlapping, and those of `offered` that were taken."""
    outlines = np.array([each.outline for each in known], object)
    offers = np.array([each.outline for each in offered], object)
    touching = defaultdict(list)
    for offer, index in shapely.STRtree(outlines).query(offers, "intersects").T.tolist():
        touching[offer].append(index)

    taken: list[Landslide] = []
    replaced: set[int] = set()
    for offer in sorted(range(len(offered)), key=lambda offer: -offered[offer].score):
        rivals = [index for index in touching[offer] if index not in replaced]
        if winner := _contest(offered[offer], [known[index] for index in rivals]):
            taken.append(winner)
            replaced.update(rivals)
    return [each for index, each in enumerate(known) if index not in replaced] + taken, taken


def _contest(offer: Landslide, rivals: list[Landslide]) -> Landslide | None:
    """What takes the rivals' place, or None if they stay."""
    if not rivals:
        return offer
    share = sum((each.outline & offer.outline).area for each in rivals) / offer.outline.area
    best = max(each.score for each in rivals)
    strong = sum(each.score >= offer.score - NEIGHBOURS_SCORE_MARGIN for each in rivals)
    if strong >= 2 and share >= NEIGHBOURS_SHARE:
        return None
    if offer.score <= best - (PIECES_SCORE_MARGIN if share < PIECES_SHARE else 0):
        return None
    # A rival that is much larger is not cut down to the part that this scale happened to see.
    if any(
        each.outline.area > 2 * offer.outline.area and each.score >= offer.score - 0.1
        for each in rivals
    ):
        return None
    return replace(offer, score=max(offer.score, best))
