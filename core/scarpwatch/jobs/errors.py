"""Faults in a request about a job or an upload."""

from scarpwatch.errors import ScarpwatchError


class NotFoundError(ScarpwatchError):
    """No such thing, or it is another owner's. The two look the same."""


class ConflictError(ScarpwatchError):
    """The job or upload is not in a state that allows the request."""


class ReusedKeyError(ScarpwatchError):
    """An Idempotency-Key that came with a different request before."""


class QueueFullError(ScarpwatchError):
    """A key has as many jobs or uploads waiting as it may."""
