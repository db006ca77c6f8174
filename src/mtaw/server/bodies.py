"""Read the bodies of requests, and write those of responses and refusals."""

import time
from collections.abc import Callable
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from mtaw.errors import UserError
from mtaw.event_log.base import LogUnavailable
from mtaw.server.batcher import Batcher, Overloaded

MAX_BODY_BYTES = 2_000_000
LARGE_BODY_BYTES = 20_000
REST_FACTOR = 4
CLIENT_CLOSED_REQUEST = 499  # nginx's status for it; only the metrics see it

Parse = Callable[[bytes], Any]


class Parser:
    """Parsing holds the GIL, so large bodies take turns and get only a share of the time."""

    def __init__(self) -> None:
        self._large, self._resting_until = Batcher(self._parse_large, most_waiting=32), 0.0

    async def parse(self, parse: Parse, content: bytes) -> Any:
        if len(content) < LARGE_BODY_BYTES:
            return parse(content)
        return await self._large.submit((parse, content), id(content))

    def _parse_large(self, jobs: list[tuple[Parse, bytes]]) -> list[Any]:
        time.sleep(max(0, self._resting_until - time.monotonic()))
        start = time.thread_time()
        try:
            return [parse(content) for parse, content in jobs]
        finally:
            self._resting_until = time.monotonic() + REST_FACTOR * (time.thread_time() - start)


def json_response(
    content: Any, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    body = to_json(content, inf_nan_mode="null")
    return Response(body, status, headers, "application/json")


async def _invalid(_: Request, error: Any) -> Response:
    """Without the input, which may be large."""
    causes = [
        {"loc": [_short(part) for part in cause["loc"]], "msg": cause["msg"], "type": cause["type"]}
        for cause in error.errors()[:10]
    ]
    return json_response({"detail": causes}, 422)


async def _refused(_: Request, error: Exception) -> Response:
    return json_response({"detail": [{"loc": [], "msg": str(error), "type": "value_error"}]}, 422)


async def _unavailable(_: Request, error: Exception) -> Response:
    return json_response({"detail": str(error)}, 503, {"Retry-After": "1"})


async def _abandoned(_: Request, error: Exception) -> Response:
    return Response(status_code=CLIENT_CLOSED_REQUEST)


def _short(part: str | int) -> str | int:
    return part[:80] if isinstance(part, str) else part


ERROR_HANDLERS = {
    ValidationError: _invalid,
    RequestValidationError: _invalid,
    UserError: _refused,
    Overloaded: _unavailable,
    LogUnavailable: _unavailable,
    ClientDisconnect: _abandoned,
}
