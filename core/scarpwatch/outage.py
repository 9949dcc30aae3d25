"""The fault that passes: a part of the service is down."""

from typing import Literal

from scarpwatch.errors import ScarpwatchError

Part = Literal["database", "storage", "queue"]


class OutageError(ScarpwatchError):
    """Its text is safe for callers; `detail` may name hosts, and is for the operator."""

    def __init__(self, part: Part, cause: BaseException | str) -> None:
        super().__init__(f"The {part} is unavailable. Try again shortly.")
        self.part = part
        self.detail = " ".join(str(cause).split())
