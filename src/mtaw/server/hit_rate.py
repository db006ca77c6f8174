"""Score the last list of each session against that session's next move."""

from collections import OrderedDict, deque
from threading import Lock
from typing import Any, NamedTuple

from mtaw.server import monitoring
from mtaw.serving.events import Event
from mtaw.serving.recommender import Recommender

SCORED_PLACES = 20  # as in a report's P@20
MAX_SESSIONS = 100_000
RUNNING_MOVES = 1000


class Shown(NamedTuple):
    items: list[str]
    viewed_item: str
    viewed_at: float


class HitRate:
    def __init__(self, recommender: Recommender) -> None:
        self._recommender, self._lock = recommender, Lock()
        self._shown: OrderedDict[str, Shown] = OrderedDict()
        self._hits: deque[bool] = deque(maxlen=RUNNING_MOVES)

    def remember(self, session_id: str, session: list[dict[str, Any]], items: list[str]) -> None:
        if not session:  # its first click is no move
            return
        with self._lock:
            last = session[-1]
            self._shown[session_id] = Shown(items[:SCORED_PLACES], last["item"], last["time"])
            self._shown.move_to_end(session_id)
            if len(self._shown) > MAX_SESSIONS:
                self._shown.popitem(last=False)

    def score(self, observed: list[Event]) -> None:
        with self._lock:
            for session_id in self._shown.keys() & {str(event.session) for event in observed}:
                # The recommender's session has no repeats, and has late events in their places.
                shown, session = self._shown[session_id], self._recommender.session(session_id)
                later = (event["item"] for event in session if event["time"] > shown.viewed_at)
                if move := next((item for item in later if item != shown.viewed_item), None):
                    self._count(self._shown.pop(session_id).items, move)

    def clear(self) -> None:
        with self._lock:
            self._shown.clear()

    def _count(self, items: list[str], move: str) -> None:
        self._hits.append(is_hit := move in items)
        monitoring.MOVES.inc()
        monitoring.HIT_RATE.set(sum(self._hits) / len(self._hits))
        if is_hit:
            monitoring.HITS.inc()
            monitoring.RECIPROCAL_RANKS.inc(1 / (items.index(move) + 1))
