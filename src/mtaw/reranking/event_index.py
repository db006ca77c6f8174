"""Past sessions, indexed by item.

Shapes: N items, S sessions, C clicks in all of them.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from mtaw.reranking.compiled import inlined

# A click, with all that a lookup needs of it in one place in memory.
POSTING = np.dtype([(name, np.int32) for name in ("place", "session", "start", "stop")])


class EventIndex(NamedTuple):
    items: np.ndarray  # [C]: all clicks, session after session, oldest first
    is_return: np.ndarray  # [C]: its session had clicked the item before
    # [C], item after item: a click's place in `items`, its session, and that session's places.
    postings: np.ndarray
    item_starts: np.ndarray  # [N + 1], into `postings`
    rarity: np.ndarray  # [N]: inverse session frequency

    @classmethod
    def of(cls, items: np.ndarray, session_starts: np.ndarray, item_count: int) -> Self:
        session_count = len(session_starts) - 1
        places = np.argsort(items, kind="stable")
        sessions = np.repeat(np.arange(session_count), np.diff(session_starts))[places]
        columns = places, sessions, session_starts[sessions], session_starts[sessions + 1]
        postings = np.asarray(np.rec.fromarrays(columns, POSTING))
        item_starts = np.r_[0, np.bincount(items, minlength=item_count).cumsum()].astype(np.int32)
        is_return = np.zeros(len(items), dtype=bool)
        is_return[places[1:]] = (np.diff(items[places]) == 0) & (np.diff(sessions) == 0)
        sessions_of_item = np.bincount(items[~is_return], minlength=item_count)
        rarity = (np.log1p(session_count / (sessions_of_item + 5)) / 8).astype(np.float32)
        return cls(items.astype(np.int32), is_return, postings, item_starts, rarity)

    def sessions(self) -> np.ndarray:
        """[C]: of each click in `items`."""
        return np.sort(self.postings["session"])


@inlined
def latest_clicks(index: EventIndex, item: int, count: int) -> range:
    """The numbers of their postings, latest first."""
    start, stop = index.item_starts[item], index.item_starts[item + 1]
    return range(stop - 1, max(start, stop - count) - 1, -1)


@inlined
def around(posting: Any, reach: int) -> tuple[int, int]:
    """The start and stop of the places in its session that are within `reach` of it."""
    return max(posting.start, posting.place - reach), min(posting.stop, posting.place + reach + 1)
