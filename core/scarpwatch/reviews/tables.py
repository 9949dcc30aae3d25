"""The schema of reviews. A change here needs a revision in jobs/migrations/versions/."""

import sqlalchemy as sa

from scarpwatch.jobs.tables import Moment, jobs, metadata

# Rows are only ever added. A null state or note leaves the earlier one standing.
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("landslide", sa.Integer, nullable=False),
    sa.Column("state", sa.Text),
    sa.Column("note", sa.Text),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("at", Moment, nullable=False),
    # The Detection, in the row that drew it.
    sa.Column("drawn", sa.JSON(none_as_null=True)),
    # The job in which the person acted, if it was not this one.
    sa.Column("inherited_from", sa.Text),
    # The outline's size as the person saw it, so that slow growth ends a rejection too.
    sa.Column("extent", sa.Double, nullable=False),
    sa.Index("reviews_by_job", "job_id", "landslide"),
)
IS_REVIEWED = sa.exists().where(reviews.c.job_id == jobs.c.id, reviews.c.inherited_from.is_(None))

# The landslides of jobs that have a site or a baseline.
sightings = sa.Table(
    "sightings",
    metadata,
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("landslide", sa.Integer, primary_key=True),
    sa.Column("site_id", sa.Integer),
    # Shared by the sightings of one landslide for as long as it does not change.
    sa.Column("spell", sa.Text, nullable=False),
    # The least that its size may be, given an outline's jitter.
    sa.Column("extent", sa.Double, nullable=False),
    sa.Index("sightings_by_spell", "spell"),
    sa.Index("sightings_by_site_id", "job_id", "site_id"),
)
