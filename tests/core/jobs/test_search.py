import pytest

from scarpwatch.jobs.search import Search
from scarpwatch.jobs.tables import jobs

CHINA, FIJI = (104, 26, 106, 28), (179, -18, -179, -16)


@pytest.mark.parametrize(
    ("scene", "bbox", "found"),
    [
        ((None,) * 4, "-180,-90,180,90", False),
        (CHINA, "105,27,105,27", True),
        (CHINA, "106,28,110,30", True),
        (CHINA, "107,26,110,28", False),
        (CHINA, "104,29,106,30", False),
        (CHINA, "100,0,-170,40", True),
        (CHINA, "170,0,-170,40", False),
        (FIJI, "-179.5,-17,-170,0", True),
        (FIJI, "0,-17,170,0", False),
        (FIJI, "179.9,-17,-179.9,0", True),
    ],
)
def test_the_box_filter_knows_the_antimeridian(backend, accept, scene, bbox, found):
    accept()
    with backend.database.write() as connection:
        place = dict(zip(["west", "south", "east", "north"], scene, strict=True))
        connection.execute(jobs.update(), place)
    assert bool(backend.records.find("north", Search(bbox=bbox), 1)) == found
