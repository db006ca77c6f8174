"""Connections that cannot be held open, for which uvicorn has no setting."""

import asyncio
import sys
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

REQUEST_SECONDS = 10
MAX_CONNECTIONS = 10_000
SPARE_FILES = 128  # for the model, the log and the metrics


def raise_file_limit() -> int:
    """Let this process open as many connections as it may, and give their number."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS + SPARE_FILES
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    return max(files - SPARE_FILES, files // 2)


class TimedConnection(HttpToolsProtocol):
    """It is closed if no whole request comes in time, or sooner if a new one needs its place."""

    most: ClassVar[int] = MAX_CONNECTIONS
    _waiting: ClassVar[dict["TimedConnection", asyncio.TimerHandle]] = {}  # the longest first

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_waiting()
        if len(self.connections) > self.most:
            next(iter(self._waiting))._abort()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if not self.cycle.response_complete:  # a refusal may come before the body's end
            self._stop_waiting()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._start_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _start_waiting(self) -> None:
        self._stop_waiting()
        self._waiting[self] = self.loop.call_later(REQUEST_SECONDS, self._abort)

    def _stop_waiting(self) -> None:
        if timer := self._waiting.pop(self, None):
            timer.cancel()

    def _abort(self) -> None:
        self._stop_waiting()
        self.transport.abort()
