"""Progress as a share from 0 to 1. A callback may raise to stop the work."""

from collections.abc import Callable

Progress = Callable[[float], None]


def ignore_progress(_: float) -> None:
    pass


def part_of(progress: Progress, start: float, end: float) -> Progress:
    return lambda done: progress(start + done * (end - start))
