"""What one process of a server does, apart from HTTP."""

import asyncio
import logging
import multiprocessing
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from mtaw.event_log import open_log
from mtaw.event_log.base import LogUnavailable
from mtaw.server import answers, monitoring
from mtaw.server.batcher import Batcher
from mtaw.server.config import DEFAULT_EVENTS, ServerConfig
from mtaw.server.live_model import LiveModel
from mtaw.server.schemas import Query
from mtaw.serving.events import Event

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: ServerConfig) -> None:
        self._keep_seconds = config.keep_days * 86_400
        self._log = open_log(config.events or DEFAULT_EVENTS)
        self._write_error: str | None = None
        self.model = LiveModel(config, self._log)
        # Slow queries have a thread of their own, so that the usual ones never queue behind them.
        self._quick = Batcher(self._answer, most_waiting=512)
        self._slow = Batcher(self._answer, most_waiting=32)
        self._writes = Batcher(self._append, most_waiting=512)
        self._erasures = Batcher(self._erase, most_waiting=32)

    def answer(self, query: Query) -> asyncio.Future[Any]:
        if query.is_slow():
            return self._slow.submit(query, id(query))
        return self._quick.submit(query, answers.kind_of(query))

    def append(self, events: list[Event]) -> asyncio.Future[None]:
        """Concurrent requests share one write to the disk."""
        return self._writes.submit(events)

    def erase(self, visitor: str) -> asyncio.Future[int]:
        return self._erasures.submit(visitor, visitor)

    def health(self) -> dict[str, Any]:
        follower = self.model.follower
        manifest, events_error = follower.recommender.manifest, follower.error or self._write_error
        return {
            "status": "degraded" if events_error else "ok",
            "model": manifest["model"],
            "id": manifest["id"],
            "items": len(follower.recommender.item_ids),
            "reload_error": self.model.reload_error,
            "catalogue_error": self.model.catalogue_error,
            "events_error": events_error,
        }

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        chores = [
            asyncio.create_task(_every(0.1, self._poll)),
            asyncio.create_task(_every(1, self.model.look_for_changes)),
            asyncio.create_task(_every(1, lambda: self.model.follower.recommender.make_room())),
            asyncio.create_task(_every(3600, self._trim)),
            asyncio.create_task(_every(1, _stop_if_orphaned)),
        ]
        yield
        for chore in chores:
            chore.cancel()

    def _answer(self, queries: list[Query]) -> list[Any]:
        # The read starts after the queries came, so it finds every event acknowledged before them.
        (follower := self.model.follower).catch_up()
        return answers.answer(follower, queries)

    def _append(self, batches: list[list[Event]]) -> list[None]:
        if events := [event for batch in batches for event in batch]:
            try:
                self._log.append(events)
            except LogUnavailable as error:
                self._write_error = str(error)
                raise
            self._write_error = None
            monitoring.EVENTS.inc(len(events))
            self.model.follower.poll()  # so that senders cannot outrun the recommender
        return [None] * len(batches)

    def _poll(self) -> None:
        (follower := self.model.follower).poll()
        if follower.error:  # unlike a failed write, this clears by itself when the store is back
            self._write_error = None

    def _erase(self, visitors: list[str]) -> list[int]:
        return [self._log.erase(visitor) for visitor in visitors]

    def _trim(self) -> None:
        self._log.trim(time.time() - self._keep_seconds)


async def _every(seconds: float, chore: Callable[[], None]) -> None:
    while True:
        try:
            await asyncio.to_thread(chore)
        except LogUnavailable as error:
            logger.error("%s", error)
        except Exception:
            logger.exception("A background task failed, and will be tried again.")
        await asyncio.sleep(seconds)


def _stop_if_orphaned() -> None:
    """If the supervisor was killed, its workers would keep the port from a new server."""
    if (supervisor := multiprocessing.parent_process()) and not supervisor.is_alive():
        signal.raise_signal(signal.SIGTERM)
