"""Following a landslide from job to job."""

from typing import Any

import sqlalchemy as sa

from scarpwatch.jobs.tables import jobs, sites
from scarpwatch.products.result import Detection, ImageFacts
from scarpwatch.reviews.tables import sightings


def first_spell(job_id: str, landslide: int) -> str:
    """Also the spell of a landslide that has no row, as in a job with no site and no baseline."""
    return f"{job_id}/{landslide}"


def extent_of(detection: Detection, image: ImageFacts) -> float:
    """Its area, or a stand-in that compares from pass to pass where it has none."""
    if detection.area_m2 is not None:
        return detection.area_m2
    from shapely.geometry import shape

    return shape(detection.outline_px).area * (image.pixel_size_m or 1) ** 2


def nearest_sightings(owner: str, site: str, *order: sa.ColumnElement[Any]) -> sa.Subquery:
    """For each of a site's landslides, the sighting whose job comes first in `order`."""
    place = sa.func.row_number().over(partition_by=sightings.c.site_id, order_by=order)
    ranked = (
        sa.select(sightings, place.label("place"))
        .join(jobs)
        .where(jobs.c.owner == owner, jobs.c.site == site, sightings.c.site_id.is_not(None))
        .subquery()
    )
    return sa.select(ranked).where(ranked.c.place == 1).subquery()


def number_drawn(connection: sa.Connection, owner: str, site: str) -> int:
    """Give drawn landslides their `site_id`, and return the next free one.

    Call it under the owner's lock, and only while no other pass is handing out ids.
    """
    this_site = (sites.c.owner == owner) & (sites.c.name == site)
    last: int = connection.execute(sa.select(sites.c.last_site_id).where(this_site)).scalar_one()
    unnumbered = (
        sa.select(sightings.c.job_id, sightings.c.landslide)
        .join(jobs)
        .where(jobs.c.owner == owner, jobs.c.site == site, sightings.c.site_id.is_(None))
        .order_by(jobs.c.pass_number, sightings.c.landslide)
    )
    for row in connection.execute(unnumbered).all():
        last += 1
        connection.execute(sightings.update().filter_by(**row._asdict()).values(site_id=last))
    connection.execute(sites.update().where(this_site).values(last_site_id=last))
    return last + 1
