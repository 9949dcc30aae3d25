"""The schema of alerts. A change here needs a revision in jobs/migrations/versions/."""

import sqlalchemy as sa

from scarpwatch.jobs.tables import Moment, metadata

# What each configured endpoint wants, so that workers fill the outbox with no URL or secret.
subscriptions = sa.Table(
    "subscriptions",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("endpoint", sa.Text, primary_key=True),
    sa.Column("events", sa.JSON, nullable=False),
    sa.Column("rule", sa.JSON, nullable=False),
    sa.Column("renewed_at", Moment, nullable=False),
)

# The outbox, and then the log.
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("endpoint", sa.Text, nullable=False),
    # No foreign key: erasing a job must not swallow its alert.
    sa.Column("job_id", sa.Text, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("last_attempt_at", Moment),
    sa.Column("last_status", sa.Integer),
    sa.Column("last_error", sa.Text),
    # These two are null once it is no longer pending.
    sa.Column("due_at", Moment),
    sa.Column("body", sa.Text),
    sa.Index("deliveries_by_turn", "owner", "endpoint", "due_at", "created_at"),
    sa.Index("deliveries_by_owner", "owner", "created_at", "id"),
    sa.Index("deliveries_by_job", "job_id"),
    sa.Index("deliveries_by_state", "state", "created_at"),
)

# Each version of a job's CAP message that was handed out, for later ones to refer to.
cap_messages = sa.Table(
    "cap_messages",
    metadata,
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("last_review", sa.Integer, nullable=False),
    sa.Column("sender", sa.Text, nullable=False),
    sa.Column("sent", Moment, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
)
