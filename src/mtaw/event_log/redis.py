"""The log as a Redis or Valkey stream, which several machines can share."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from pydantic_core import from_json, to_json
from redis.backoff import NoBackoff
from redis.retry import Retry

from mtaw.credentials import scrubbed, without_credentials
from mtaw.errors import UserError
from mtaw.event_log.base import PAGE_ROWS, EventLog, LogUnavailable, Position, Row

logger = logging.getLogger(__name__)

STREAM, FIELD = "mtaw:events", b"row"
TIMEOUT_SECONDS = 1


class RedisLog(EventLog):
    def __init__(self, url: str) -> None:
        self._url = url
        try:
            self._client: Any = redis.from_url(
                url,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:  # its message may quote a part of the password
            raise UserError(
                f"{without_credentials(url)} is not a valid URL. Percent-encode its password."
            ) from None

    def prepare(self) -> None:
        # A server may start while its store is down. Its health check then says so.
        with suppress(redis.RedisError):
            if not self._has_append_only_file():
                logger.warning("The event store loses events if it crashes. Set `appendonly yes`.")

    def append(self, rows: Sequence[Row]) -> Position:
        with self._explained(), self._client.pipeline(transaction=True) as transaction:
            for row in rows:
                transaction.execute_command("XADD", STREAM, "*", FIELD, to_json(tuple(row)))
            return transaction.execute()[-1].decode()

    def read(self, after: Position) -> tuple[list[Row], Position]:
        entries = self._entries(after)
        return [row for _, row in entries], entries[-1][0] if entries else after

    def before_latest(self, count: int) -> Position:
        with self._explained():
            if self._client.xlen(STREAM) <= count:
                return 0
            end = "+"
            for left in range(count + 1, 0, -PAGE_ROWS):
                if not (entries := self._client.xrevrange(STREAM, end, count=min(left, PAGE_ROWS))):
                    return 0
                end = f"({entries[-1][0].decode()}"
            return end.removeprefix("(")

    def trim(self, before: float) -> None:
        with self._explained():
            self._client.xtrim(STREAM, minid=max(0, int(before * 1000)), approximate=False)

    def _delete_visitor(self, visitor: str, before: Position) -> int:
        sessions = {session for _, session, named in self._scan(before) if named == visitor}
        found = [
            position
            for position, session, named in self._scan(before)
            if session in sessions and named in (visitor, None)
        ]
        with self._explained():
            if found:
                self._client.xdel(STREAM, *found)
            with suppress(redis.ResponseError):  # a hosted store keeps this command to itself
                if self._has_append_only_file():
                    self._client.bgrewriteaof()
        return len(found)

    def _scan(self, before: Position) -> Iterator[tuple[Position, str, str | None]]:
        """Each event's position, session and visitor."""
        after = 0
        while entries := self._entries(after, before):
            for position, (item, session, _, _, visitor, _) in entries:
                if item is not None:
                    yield position, session, visitor
            after = entries[-1][0]

    def _entries(self, after: Position, end: Position = "+") -> list[tuple[Position, Row]]:
        with self._explained():
            entries = self._client.xrange(STREAM, f"({after}", end, PAGE_ROWS)
        return [(position.decode(), from_json(fields[FIELD])) for position, fields in entries]

    def _has_append_only_file(self) -> bool:
        return bool(self._client.info("persistence").get("aof_enabled"))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            # A transaction's error quotes the command, and so an event, before its cause.
            cause = str(error).rpartition("caused error: ")[2]
            message = f"The event log {self._url} cannot be used: {cause}"
            raise LogUnavailable(scrubbed(message, self._url)) from None
