"""What a lane's process tells its supervisor: one JSON pair of kind and text for each line."""

from enum import StrEnum


class Report(StrEnum):
    READY = "ready"
    REFUSED = "refused"
    ENDED = "ended"
