"""How popular an item was as training ended, and how often visitors come back to it."""

import numpy as np

from mtaw.data.products import Products
from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features.group import FeatureGroup

# The shares of the log over which a click fades to 1/e.
TRENDS = {"short_trend": 0.01, "medium_trend": 0.05, "long_trend": 0.25}


class ItemFeatures(FeatureGroup):
    names = tuple(
        f"{of}_{name}"
        for of in ("item", "current_item")
        for name in (*TRENDS, "return_rate", "reload_rate")
    )

    def __init__(self, learnt: EventIndex, products: Products | None) -> None:
        items, sessions = learnt.events["item"], learnt.events["session"]

        def by_item(weights: np.ndarray | None = None) -> np.ndarray:
            """With a last row for all the items that training lacks."""
            return np.bincount(items, weights, minlength=len(learnt.learnt_returns) + 1)

        ages, clicks = 1 - sessions / learnt.learnt_sessions, by_item()
        is_reload = np.r_[False, (np.diff(items) == 0) & (np.diff(sessions) == 0)]
        columns = [
            *(np.log(0.1 + by_item(np.exp(-ages / span))) for span in TRENDS.values()),
            (by_item(learnt.is_return) + 1) / (clicks + 3),
            (by_item(is_reload) + 0.3) / (clicks + 3),
        ]
        self._table = np.stack(columns, axis=1).astype(np.float32)

    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        pairs = np.empty((*shortlist.candidates.shape, 2), np.int64)
        pairs[..., 0] = shortlist.candidates
        pairs[..., 1] = shortlist.query.prefixes[:, -1:]  # the padding repeats the current item
        return self._table.take(pairs, axis=0, mode="clip").reshape(*pairs.shape[:2], -1)
