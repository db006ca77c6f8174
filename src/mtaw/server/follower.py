"""Keep a recommender up to date with the event log."""

import logging
from itertools import groupby
from threading import Lock

from mtaw.event_log.base import EventLog, LogUnavailable, Position, Row, pseudonym
from mtaw.server.hit_rate import HitRate
from mtaw.serving.config import MAX_OBSERVED_EVENTS
from mtaw.serving.events import Event
from mtaw.serving.recommender import Recommender

logger = logging.getLogger(__name__)

REPLAYED_EVENTS = MAX_OBSERVED_EVENTS * 3 // 4  # a full recommender would drop half at once


class Follower:
    """Events reach a recommender only through the log, so every worker sees the same ones."""

    def __init__(self, recommender: Recommender, log: EventLog) -> None:
        self.recommender, self.hit_rate = recommender, HitRate(recommender)
        self.position: Position | None = None  # until the log has first answered
        self.error: str | None = None
        self._log, self._lock = log, Lock()
        self.poll()

    def catch_up(self) -> None:
        """For a request, which must not wait for a store that is down."""
        if not self.error:
            with self._lock:
                if not self.error:
                    self._read()

    def poll(self) -> None:
        """In the background. It also finds out when the store is back."""
        with self._lock:
            self._read()

    def _read(self) -> None:
        try:
            if self.position is None:
                self.position = self._log.before_latest(REPLAYED_EVENTS)
            for rows, position in self._log.pages(self.position):
                self._apply(rows)
                self.position = position
        except LogUnavailable as error:
            if not self.error:
                logger.error("%s", error)
            self.error = str(error)
        else:
            self.error = None

    def _apply(self, rows: list[Row]) -> None:
        for are_tombstones, run in groupby(rows, lambda row: row[0] is None):
            if are_tombstones:
                for tombstone in map(Event._make, run):
                    self.recommender.forget(str(tombstone.visitor))
                self.hit_rate.clear()
            else:
                # The recommender knows visitors by the name that their tombstone would hold.
                events = [
                    Event(item, session, kind, time, visitor and pseudonym(visitor), event_id)
                    for item, session, kind, time, visitor, event_id in run
                ]
                self.recommender.observe(events)
                self.hit_rate.score(events)
