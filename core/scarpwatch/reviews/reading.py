"""A job's landslides with their reviews."""

from functools import lru_cache

import sqlalchemy as sa

from scarpwatch.jobs.backend import Backend
from scarpwatch.jobs.records import Record
from scarpwatch.products.result import Detection, Result
from scarpwatch.reviews.history import Standing, rows_of, standings
from scarpwatch.reviews.tables import sightings
from scarpwatch.reviews.views import HistoryEntry, Review, ReviewedLandslide

_UNREVIEWED = Review()


# Products never change, and an officer reviews one job with many requests.
@lru_cache(maxsize=4)
def stored_result(backend: Backend, products_folder: str) -> Result:
    return Result.model_validate_json(
        b"".join(backend.storage.read(f"{products_folder}result.json"))
    )


def landslides_of(backend: Backend, job: Record) -> list[ReviewedLandslide]:
    """The model's landslides, then the drawn ones."""
    detections = stored_result(backend, job.products_folder).detections
    with backend.database.read() as connection:
        reviewed = standings(connection, job.id)
        drawn = drawn_in(connection, job, reviewed)
    return [with_review(each, reviewed.get(each.id)) for each in [*detections, *drawn]]


def drawn_in(
    connection: sa.Connection, job: Record, reviewed: dict[int, Standing]
) -> list[Detection]:
    drawn = {number: each.drawn for number, each in reviewed.items() if each.drawn}
    if not drawn:
        return []
    numbered = sa.select(sightings.c.landslide, sightings.c.site_id).where(
        sightings.c.job_id == job.id, sightings.c.landslide >= min(drawn)
    )
    site_ids = {row.landslide: row.site_id for row in connection.execute(numbered)}
    return [
        Detection.model_validate(fields | {"site_id": site_ids.get(number)})
        for number, fields in drawn.items()
    ]


def with_review(detection: Detection, standing: Standing | None) -> ReviewedLandslide:
    return ReviewedLandslide(
        **vars(detection),
        source="drawn" if standing and standing.drawn else "model",
        review=standing.review if standing else _UNREVIEWED,
    )


def history_of(backend: Backend, job: Record) -> list[HistoryEntry]:
    with backend.database.read() as connection:
        rows = rows_of(connection, job.id)
    return [
        HistoryEntry.model_validate(row._asdict() | {"by": row.holder, "drawn": bool(row.drawn)})
        for row in rows
    ]
