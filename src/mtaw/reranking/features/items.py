"""How popular an item has lately been, and how often visitors come back to it."""

import numpy as np

from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.event_index import EventIndex

# The shares of the log over which a click fades to 1/e.
TRENDS = {"short_trend": 0.01, "medium_trend": 0.05, "long_trend": 0.25}


class ItemFeatures:
    names = tuple(
        f"{of}_{name}"
        for of in ("item", "current_item")
        for name in (*TRENDS, "return_rate", "reload_rate")
    )

    def __init__(self, index: EventIndex) -> None:
        def by_item(weights: np.ndarray) -> np.ndarray:
            return np.bincount(index.items, weights, minlength=len(index.rarity))

        sessions, clicks = index.sessions(), np.diff(index.item_starts)
        ages = 1 - sessions / (sessions[-1] + 1)
        is_reload = np.r_[False, (np.diff(index.items) == 0) & (np.diff(sessions) == 0)]
        columns = [
            *(np.log(0.1 + by_item(np.exp(-ages / span))) for span in TRENDS.values()),
            (by_item(index.is_return) + 1) / (clicks + 3),
            (by_item(is_reload) + 0.3) / (clicks + 3),
        ]
        self._table = np.stack(columns, axis=1).astype(np.float32)

    def __call__(self, shortlist: Shortlist) -> np.ndarray:
        pairs = np.empty((*shortlist.candidates.shape, 2), np.int64)
        pairs[..., 0] = shortlist.candidates
        pairs[..., 1] = shortlist.prefixes[:, -1:]  # the padding repeats the current item
        return self._table.take(pairs, axis=0).reshape(*pairs.shape[:2], -1)
