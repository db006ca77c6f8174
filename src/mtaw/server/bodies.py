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
CLIENT_CLOSED_REQUEST = 499  # nginx's status for it; only the metrics see it


class Parser:
    """Parsing holds the GIL, so large bodies take turns and get half of the time at most."""

    def __init__(self) -> None:
        self._large = Batcher(_parse_and_rest, most_waiting=32)

    async def parse(self, parse: Callable[[bytes], Any], content: bytes) -> Any:
        if len(content) < LARGE_BODY_BYTES:
            return parse(content)
        return await self._large.submit((parse, content), id(content))


def _parse_and_rest(jobs: list[tuple[Callable[[bytes], Any], bytes]]) -> list[Any]:
    start = time.thread_time()
    try:
        return [parse(content) for parse, content in jobs]
    finally:
        time.sleep(time.thread_time() - start)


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
