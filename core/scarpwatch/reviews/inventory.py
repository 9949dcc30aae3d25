"""A site's landslides, each as it was last seen."""

import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from scarpwatch.jobs.backend import Backend
from scarpwatch.jobs.errors import NotFoundError
from scarpwatch.jobs.passes import NEWEST_FIRST
from scarpwatch.jobs.records import Record
from scarpwatch.jobs.tables import jobs
from scarpwatch.jobs.views import Site, Status
from scarpwatch.reviews.downloads import review_columns, reviewed_file
from scarpwatch.reviews.reading import landslides_of, stored_result
from scarpwatch.reviews.tables import reviews, sightings
from scarpwatch.reviews.views import State

_GEOJSON = "detections.geojson"


def sites_of(backend: Backend, owner: str) -> list[Site]:
    """Those that have any job, by name."""
    successful = sa.case((jobs.c.status == Status.SUCCESSFUL, 1), else_=0)
    place = sa.func.row_number().over(jobs.c.site, [successful.desc(), *NEWEST_FIRST])
    passes = sa.func.sum(successful).over(jobs.c.site)
    ranked = sa.select(jobs.c.site, jobs.c.id, place.label("place"), passes.label("passes"))
    ranks = ranked.where(jobs.c.owner == owner, jobs.c.site.is_not(None)).subquery()
    with backend.database.read() as connection:
        rows = connection.execute(ranks.select().where(ranks.c.place == 1)).all()
    return [
        Site(name=row.site, passes=row.passes, latest_job=row.id if row.passes else None)
        for row in sorted(rows)
    ]


def inventory_of(backend: Backend, owner: str, site: str) -> dict[str, Any]:
    """A GeoJSON FeatureCollection, in the order of `site_id`."""
    of_site = (jobs.c.owner == owner) & (jobs.c.site == site)
    passes = sa.select(jobs.c.id).where(of_site, jobs.c.status == Status.SUCCESSFUL)
    seen = sa.select(sightings).join(jobs).where(of_site).order_by(*NEWEST_FIRST)
    verdicts = sa.select(reviews.c.job_id, reviews.c.landslide, reviews.c.state).join(jobs)
    verdicts = verdicts.where(of_site, reviews.c.state.is_not(None)).order_by(reviews.c.id)
    trails = defaultdict(list)
    with backend.database.read() as connection:
        if not connection.scalar(sa.select(jobs.c.id).where(of_site).limit(1)):
            raise NotFoundError("There is no such site.")
        states = {(row.job_id, row.landslide): row.state for row in connection.execute(verdicts)}
        for row in connection.execute(seen):
            trails[row.site_id or row.spell].append(row)
        latest = connection.scalar(passes.order_by(*NEWEST_FIRST).limit(1))
    last_seen_in: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for trail in trails.values():
        last = trail[0]
        judged = [row for row in trail if (row.job_id, row.landslide) in states]
        vouched = [x for x in judged[:1] if states[x.job_id, x.landslide] == State.CONFIRMED]
        last_seen_in[last.job_id][last.landslide] = {
            "job": last.job_id,
            "first_job": trail[-1].job_id,
            "passes": len({row.job_id for row in trail}),
            "in_latest_pass": last.job_id == latest,
            "confirmed_in": vouched[0].job_id if vouched else None,
        }
    features = [
        feature
        for job_id, facts in last_seen_in.items()
        for feature in _features(backend, backend.records.get(owner, job_id), facts)
    ]
    features.sort(key=lambda feature: feature.get("id", float("inf")))
    return {"type": "FeatureCollection", "features": features}


def _features(
    backend: Backend, job: Record, facts: dict[int, dict[str, Any]]
) -> list[dict[str, Any]]:
    landslides = [
        each
        for each in landslides_of(backend, job)
        if each.id in facts and (each.source, each.review.state) != ("drawn", State.REJECTED)
    ]
    shapes = {}
    if _GEOJSON in job.product_sizes:
        has_drawn = any(each.source == "drawn" for each in landslides)
        text = reviewed_file(backend, job, _GEOJSON) if has_drawn else None
        text = text or b"".join(backend.storage.read(job.products_folder + _GEOJSON))
        shapes = {each["id"]: each["geometry"] for each in json.loads(text)["features"]}
    taken = stored_result(backend.storage, job.products_folder).options.acquired_at
    hidden = {"bbox_px", "outline_px", "centroid_px", "centroid", "review"}
    return [
        {
            "type": "Feature",
            **({"id": each.site_id} if each.site_id else {}),
            "properties": {
                **each.model_dump(mode="json", exclude=hidden),
                **review_columns(each),
                **facts[each.id],
                "last_seen": (taken or job.created_at).isoformat(timespec="seconds"),
            },
            "geometry": shapes.get(each.id),
        }
        for each in landslides
    ]
