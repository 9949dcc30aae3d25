import pytest
from shapely import box

from scarpwatch.detection.findings import Landslide
from scarpwatch.detection.scales import combine


def strip(x0, x1, score):
    return Landslide(box(x0, 0, x1, 10), score, truncated=False)


@pytest.mark.parametrize(
    ("known", "offered", "expected"),
    [
        ([], [], []),
        ([(0, 10, 0.7)], [], [(0, 10, 0.7)]),
        ([], [(0, 90, 0.8)], [(0, 90, 0.5)]),
        ([(0, 10, 0.8), (70, 80, 0.6)], [(0, 90, 0.75)], [(0, 90, 0.8)]),
        ([(0, 40, 0.8), (50, 90, 0.8)], [(0, 90, 0.85)], [(0, 40, 0.8), (50, 90, 0.8)]),
        ([(0, 90, 0.8)], [(0, 20, 0.85)], [(0, 90, 0.8)]),
        ([(0, 70, 0.6)], [(0, 90, 0.9)], [(0, 90, 0.75)]),
        ([(0, 10, 0.9)], [(0, 90, 0.5)], [(0, 10, 0.9)]),
    ],
    ids=["none", "fine", "coarse", "pieces", "neighbours", "part", "surer", "weaker"],
)
def test_combine(known, offered, expected):
    found, _ = combine([strip(*each) for each in known], [strip(*each) for each in offered], 0.5)
    assert found == [strip(*each) for each in expected]
