"""Each landslide's verdict: new, grown, unchanged or unknown. Areas are in square units."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from scarpwatch.change.appearance import Appearance
from scarpwatch.change.earlier import Earlier
from scarpwatch.change.growth import GROWTH
from scarpwatch.change.links import Parts, Values, link, widened
from scarpwatch.change.scars import Scars
from scarpwatch.products.positions import Shapes
from scarpwatch.products.result import Change

SEEN_SHARE = 0.5
# The least share of a landslide that earlier outlines must explain for it not to be new.
KNOWN_IF_REPORTED, KNOWN_IF_FAINT = 0.1, 0.3
ALWAYS_GROWTH = 5000.0  # so much fresh ground counts, however large the landslide
SAME_OUTLINE = 0.7  # intersection over union
UNSEEN_TO_MEASURE = 0.05


@dataclass
class Match:
    change: Change
    parts: Parts = field(default_factory=dict)
    measurable: bool = True  # the earlier pass saw all of its ground
    redrawn: bool = False  # its outline is larger, but the ground looks the same


def match(
    now: Shapes, scores: Values, scars: Scars, threshold: float, earlier: Earlier, look: Appearance
) -> list[Match]:
    seen = earlier.seen_shares(now) >= SEEN_SHARE
    parts = link(now, scores, seen, scars, threshold)
    rows = list(parts)
    groups = (scars.outlines[list(each)] for each in parts.values())
    known = np.array([shapely.union_all(g) if len(g) > 1 else g[0] for g in groups], object)
    shared = shapely.intersection(now[rows], known)
    fresh = shapely.difference(now[rows], widened(known))
    areas, known_areas, shared_areas, fresh_areas = map(
        shapely.area, (now[rows], known, shared, fresh)
    )
    gained = fresh_areas * earlier.seen_shares(fresh)
    measurable = fresh_areas - gained < UNSEEN_TO_MEASURE * areas
    enough = np.minimum(GROWTH * known_areas, ALWAYS_GROWTH)
    reported = np.array([min(each) < scars.reported for each in parts.values()], bool)
    # A speck's margin must not pass for an old scar.
    old = np.minimum(areas - fresh_areas, 2 * known_areas)
    swallowed = old < np.where(reported, KNOWN_IF_REPORTED, KNOWN_IF_FAINT) * (old + gained)
    sure = reported & (shared_areas > SAME_OUTLINE * (areas + known_areas - shared_areas))

    matches = {}
    for at, row in enumerate(rows):
        larger = bool(swallowed[at] or gained[at] > enough[at])
        redrawn = larger and look.is_same(row, fresh[at])
        old_ground = shared[at] if larger else now[row]
        if (swallowed[at] and not redrawn) or (not sure[at] and look.is_replaced(row, old_ground)):
            matches[row] = Match("new")
        elif larger and not redrawn:
            matches[row] = Match("grown", parts[row], measurable[at])
        else:
            hidden = fresh_areas[at] - gained[at]
            could_have_grown = hidden > 0 and hidden + gained[at] * (not redrawn) > enough[at]
            change: Change = "unknown" if could_have_grown else "unchanged"
            matches[row] = Match(change, parts[row], measurable[at], redrawn)

    def unlinked(row: int) -> Match:
        if not seen[row]:
            return Match("unknown")
        return Match("unchanged" if look.is_same(row, now[row]) else "new")

    return [matches.get(row) or unlinked(row) for row in range(len(now))]
