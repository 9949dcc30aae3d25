"""Which earlier scars each landslide is, and whether it changed. Lengths are in coarse pixels."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import NDArray

from scarpwatch.change.growth import GROWTH
from scarpwatch.change.scars import Scars
from scarpwatch.products.positions import Shapes
from scarpwatch.products.result import Change

SLACK = 3.0  # misregistration and an outline's jitter
LINKED_SHARE = 0.25  # of the smaller of two outlines
ALIKE_IN_SIZE = 3.0
NEAR_THRESHOLD = 0.7  # of the confidence
SCORE_JITTER = 0.25
# The least share of a landslide that earlier outlines must explain for it not to be new.
KNOWN_IF_REPORTED, KNOWN_IF_FAINT = 0.1, 0.3
ALWAYS_GROWTH = 5000.0  # so much fresh ground counts, however large the landslide
SEEN_SHARE = 0.5

Values = NDArray[np.float64]


@dataclass
class Match:
    change: Change
    # The earlier scars, most overlap first, with the part of each that falls to this landslide.
    parts: dict[int, float] = field(default_factory=dict)
    measurable: bool = True  # the earlier pass saw all of its ground


def match(
    now: Shapes,
    scores: Values,
    scars: Scars,
    threshold: float,
    seen_shares: Callable[[Shapes], Values],
) -> list[Match]:
    """`threshold` is the score from which an earlier outline would have been believed."""
    seen, areas = seen_shares(now), shapely.area(now)
    one, other, shared = _links(now, scores, seen, scars, threshold)
    totals = np.bincount(other, shared, len(scars.outlines))
    parts: dict[int, dict[int, float]] = defaultdict(dict)
    for link in np.argsort(-shared, kind="stable").tolist():
        parts[int(one[link])][int(other[link])] = float(shared[link] / totals[other[link]])

    rows = np.array(list(parts), int)
    groups = (scars.outlines[list(each)] for each in parts.values())
    known = np.array(
        [each[0] if len(each) == 1 else shapely.union_all(each) for each in groups], object
    )
    fresh = shapely.difference(now[rows], shapely.buffer(known, SLACK, quad_segs=2))
    fresh_areas, fresh_seen = shapely.area(fresh), seen_shares(fresh)
    enough = np.minimum(GROWTH * shapely.area(known), ALWAYS_GROWTH)

    matches = [Match("new" if share >= SEEN_SHARE else "unknown") for share in seen]
    for row, area, share, growth in zip(
        rows.tolist(), fresh_areas, fresh_seen, enough, strict=True
    ):
        least = KNOWN_IF_REPORTED if min(parts[row]) < scars.reported else KNOWN_IF_FAINT
        old = areas[row] - area
        if old < least * (old + area * share):
            matches[row] = Match("new")
            continue
        change: Change = (
            "grown" if area * share > growth else "unknown" if area > growth else "unchanged"
        )
        matches[row] = Match(change, parts[row], area * (1 - share) < 0.05 * areas[row])
    return matches


def _links(
    now: Shapes, scores: Values, seen: Values, scars: Scars, threshold: float
) -> tuple[NDArray[np.intp], NDArray[np.intp], Values]:
    """Pairs of a landslide and an earlier scar on the same ground, and the area that they share."""
    one, other = shapely.STRtree(scars.outlines).query(now, "dwithin", SLACK)
    ours, theirs = shapely.area(now[one]), shapely.area(scars.outlines[other])
    shared = shapely.area(shapely.intersection(now[one], scars.outlines[other]))
    linked = shared >= LINKED_SHARE * np.minimum(ours, theirs)
    # A thin scar can miss its own earlier outline altogether.
    beside = ~linked & (np.maximum(ours, theirs) < ALIKE_IN_SIZE * np.minimum(ours, theirs))
    wider = shapely.buffer(scars.outlines[other[beside]], SLACK, quad_segs=2)
    linked[beside] = (
        shapely.area(shapely.intersection(now[one[beside]], wider)) > 0.6 * ours[beside]
    )

    # A faint outline vouches only for a scar that was nearly reported, or scores much as it did.
    earlier = scars.scores[other]
    steady = earlier >= scores[one] - SCORE_JITTER
    filled = np.bincount(other, shared, len(scars.outlines))[other] * ALIKE_IN_SIZE >= theirs
    nearly = (earlier >= NEAR_THRESHOLD * threshold) & (filled | beside)
    linked &= (other < scars.reported) | ((steady | nearly) & (seen[one] >= SEEN_SHARE))
    return one[linked], other[linked], np.maximum(shared[linked], 1e-6)
