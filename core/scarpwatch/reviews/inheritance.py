"""A rejection carries over to later passes until the landslide changes.

Each job gets its own copy of the row, so it keeps the rejection when the earlier job is erased.
Every function runs in the caller's transaction, and those that write need the owner's lock.
"""

from functools import cache, partial
from typing import Any

import sqlalchemy as sa

from scarpwatch.change.growth import has_grown
from scarpwatch.jobs.passes import nearest_first
from scarpwatch.jobs.tables import jobs
from scarpwatch.products.result import Detection, Result
from scarpwatch.reviews.history import Row, Standing, standing_of, standings
from scarpwatch.reviews.sightings import extent_of, first_spell, nearest_sightings
from scarpwatch.reviews.tables import reviews, sightings
from scarpwatch.reviews.views import State


def rejected_ids(connection: sa.Connection, job_id: str) -> set[int]:
    return {number for number, each in standings(connection, job_id).items() if each.rejected}


def inherit_reviews(connection: sa.Connection, job_id: str, result: Result) -> None:
    """Tie a new result's landslides to their earlier sightings, and copy the rejections."""
    job = connection.execute(jobs.select().where(jobs.c.id == job_id)).one()
    if not (result.detections and (job.site or job.baseline)):
        return
    earlier = _Earlier(connection, job)
    standings_in = cache(partial(standings, connection))
    seen, copies = [], []
    for detection in result.detections:
        extent, spell = extent_of(detection, result.image), first_spell(job_id, detection.id)
        if detection.change not in ("new", "grown") and (found := earlier.find(detection)):
            earlier_job, number, spell = found
            standing = standings_in(earlier_job).get(number)
            if standing and _still_rejected(standing, extent):
                copies.append(_copy(standing, job_id, detection.id, State.REJECTED))
        place = {"job_id": job_id, "landslide": detection.id, "site_id": detection.site_id}
        seen.append({**place, "spell": spell, "extent": extent})
    connection.execute(sightings.insert(), seen)
    if copies:
        connection.execute(reviews.insert(), copies)


def pass_on(connection: sa.Connection, job: Row, landslide: int, standing: Standing) -> None:
    """Bring the passes that have already run into line with a verdict given just now."""
    own = sa.select(sightings.c.spell).filter_by(job_id=job.id, landslide=landslide)
    spell = connection.scalar(own) or first_spell(job.id, landslide)
    is_later = jobs.c.created_at > job.created_at
    if job.taken_at:
        is_later |= jobs.c.taken_at > job.taken_at
    later = (
        sa.select(sightings)
        .join(jobs)
        .where(sightings.c.spell == spell, jobs.c.id != job.id, is_later)
        .order_by(jobs.c.taken_at, jobs.c.created_at)
        # Keeps the jobs from being erased under the rows that are added to them.
        .with_for_update(read=True, key_share=True, of=jobs)
    )
    judged_in = None
    for sighting in connection.execute(later).all():
        if judged_in not in (None, sighting.job_id):
            break
        theirs = standing_of(connection, sighting.job_id, sighting.landslide)
        holds = _still_rejected(standing, sighting.extent)
        if theirs.judged_here:
            # That verdict is on a newer image, so it governs from there on.
            judged_in = sighting.job_id
        elif holds or theirs.rejected:
            state = State.REJECTED if holds else State.UNREVIEWED
            copy = _copy(standing, sighting.job_id, sighting.landslide, state)
            connection.execute(reviews.insert(), copy)


class _Earlier:
    def __init__(self, connection: sa.Connection, job: Row) -> None:
        self._baseline = job.baseline
        in_baseline = sightings.select().where(sightings.c.job_id == job.baseline)
        self._spells = {row.landslide: row.spell for row in connection.execute(in_baseline)}
        self._by_site_id = {}
        if job.site:
            nearest = nearest_sightings(job.owner, job.site, *nearest_first(job.taken_at))
            self._by_site_id = {row.site_id: row for row in connection.execute(nearest.select())}

    def find(self, detection: Detection) -> tuple[str, int, str] | None:
        """The job, id and spell of its sighting before this one."""
        if row := self._by_site_id.get(detection.site_id):
            return row.job_id, row.landslide, row.spell
        if (number := detection.baseline_id) is None:
            return None
        return self._baseline, number, self._spells.get(number, first_spell(self._baseline, number))


def _still_rejected(standing: Standing, extent: float) -> bool:
    # Rejecting a drawing only withdraws it, and says nothing about the ground.
    if standing.verdict is None or standing.drawn or not standing.rejected:
        return False
    return not has_grown(standing.verdict.extent, extent)


def _copy(standing: Standing, job_id: str, landslide: int, state: State) -> dict[str, Any]:
    verdict = standing.verdict
    assert verdict
    return {
        "job_id": job_id,
        "landslide": landslide,
        "state": state,
        "note": standing.review.note if state == State.REJECTED else None,
        "holder": verdict.holder,
        "at": verdict.at,
        "inherited_from": verdict.inherited_from or verdict.job_id,
        "extent": verdict.extent,
    }
