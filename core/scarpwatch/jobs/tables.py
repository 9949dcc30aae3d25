"""The schema. A change here needs a revision in migrations/versions/."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC, also on SQLite, which keeps no zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


metadata = sa.MetaData()
# Such an index costs other jobs nothing, and no planner picks it for them.
_IN_SITE: dict[str, Any] = dict.fromkeys(
    ["sqlite_where", "postgresql_where"], sa.text("site IS NOT NULL")
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("lane", sa.Text, nullable=False),
    sa.Column("progress", sa.Integer, nullable=False, default=0),
    sa.Column("filename", sa.Text),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("started_at", Moment),
    sa.Column("finished_at", Moment),
    # Counts every claim, and so tells the current holder of the lease from earlier ones.
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    # Counts only the attempts that the job itself may have ruined.
    sa.Column("strikes", sa.Integer, nullable=False, default=0),
    sa.Column("worker", sa.Text),
    sa.Column("lease_expires_at", Moment),
    sa.Column("error", sa.Text),
    sa.Column("detection_count", sa.Integer),
    sa.Column("west", sa.Double),
    sa.Column("south", sa.Double),
    # Over 180 across the antimeridian, so that a box search is ranges that an index can serve.
    sa.Column("east", sa.Double),
    sa.Column("north", sa.Double),
    sa.Column("products_folder", sa.Text),
    sa.Column("product_sizes", sa.JSON, nullable=False, default={}),
    sa.Column("inputs", sa.JSON, nullable=False),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("site", sa.Text),
    # No foreign key: a result still says what it was compared with after that job is erased.
    sa.Column("baseline", sa.Text),
    # A site's passes run in the order of `pass_number`, and are compared in that of `taken_at`.
    sa.Column("pass_number", sa.Integer),
    sa.Column("taken_at", Moment),
    sa.Index("jobs_by_idempotency_key", "owner", "idempotency_key", unique=True),
    sa.Index("jobs_by_owner", "owner", "created_at", "id"),
    sa.Index("jobs_by_owner_status", "owner", "status", "created_at", "id"),
    sa.Index("jobs_by_west", "owner", "west", "east", "south", "north"),
    sa.Index("jobs_by_east", "owner", "east"),
    sa.Index("jobs_by_lane", "status", "lane", "created_at"),
    sa.Index("jobs_by_end", "finished_at"),
    sa.Index("jobs_by_site", "owner", "site", "created_at", "id", **_IN_SITE),
    sa.Index("jobs_by_pass", "owner", "site", "status", "pass_number", **_IN_SITE),
)

# Counters that outlive a site's passes, so that no id is given twice.
sites = sa.Table(
    "sites",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_pass_number", sa.Integer, nullable=False),
    sa.Column("last_site_id", sa.Integer, nullable=False),
)

loose_folders = sa.Table(
    "loose_folders",
    metadata,
    sa.Column("folder", sa.Text, primary_key=True),
    sa.Column("expires_at", Moment, nullable=False),
)

uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("filename", sa.Text),
    sa.Column("length", sa.BigInteger, nullable=False),
    sa.Column("folder", sa.Text, nullable=False),
    sa.Column("parts", sa.JSON, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("crc32", sa.BigInteger, nullable=False),
    sa.Index("uploads_by_folder", "folder", unique=True),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("lane", sa.Text, nullable=False),
    sa.Column("models", sa.JSON, nullable=False),
    sa.Column("expires_at", Moment, nullable=False),
)

# Sums over ended jobs, which outlive the jobs so that metrics never run backwards.
totals = sa.Table(
    "totals",
    metadata,
    sa.Column("status", sa.Text, primary_key=True),
    sa.Column("jobs", sa.BigInteger, nullable=False),
    sa.Column("wait_seconds", sa.Double, nullable=False),
    sa.Column("run_seconds", sa.Double, nullable=False),
    sa.Column("pixels", sa.BigInteger, nullable=False),
)
