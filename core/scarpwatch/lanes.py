"""Working on two windows at once, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

# More would raise the peak memory. Further cores go to the threads of the libraries.
LANES = 2

Item = TypeVar("Item")
Done = TypeVar("Done")


def in_lanes(work: Callable[[Item], Done], items: Iterable[Item]) -> Iterator[Done]:
    """As `map`. The items are drawn on the caller's thread, and only just ahead of their use."""
    started: deque[Future[Done]] = deque()
    with ThreadPoolExecutor(LANES) as pool:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > LANES:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
