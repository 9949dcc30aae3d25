"""When a difference in area is growth, and not an outline's jitter."""

GROWTH = 0.25


def has_grown(before: float, after: float) -> bool:
    return after > (1 + GROWTH) * before
