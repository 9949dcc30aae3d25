"""One log line for each request, with no query, header or body in it."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)


class AccessLog:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.monotonic()

        async def logged(message: Message) -> None:
            if message["type"] == "http.response.start":
                _log(scope, message["status"], time.monotonic() - start)
            await send(message)

        await self._app(scope, receive, logged)


def _log(scope: Scope, status: int, seconds: float) -> None:
    # Polls and probes would drown everything else.
    level = logging.DEBUG if scope["method"] in ("GET", "HEAD") and status < 400 else logging.INFO
    if log.isEnabledFor(level):
        facts = {"method": scope["method"], "path": scope["path"][:200], "status": status}
        if caller := scope.get("caller"):
            facts |= {"owner": caller.owner, "holder": caller.holder}
        if job_id := scope.get("path_params", {}).get("id"):
            facts["job_id"] = job_id[:36]
        log.log(level, "Request", extra={**facts, "seconds": round(seconds, 3)})
