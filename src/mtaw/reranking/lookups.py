"""The host's part of a two-stage model: from the network's best items to the ranker's inputs.

Shapes: B prefixes, K candidates.
"""

from typing import Any

import numpy as np

from mtaw.arrays import Arrays
from mtaw.data.events import Events
from mtaw.data.products import Products
from mtaw.data.schema import NO_ITEM
from mtaw.reranking.alike import Alike
from mtaw.reranking.candidates import Query, Shortlist, Sources, shortlist
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features import HostFeatures
from mtaw.reranking.signals import Signal

# The network cannot know what was observed after its training. So before the ranker corrects it, a
# candidate's probability is at least the sum of these shares of its evidence.
OF_OBSERVED_MOVES, OF_TRENDS, OF_UNKNOWN_CLICKS, LEAST_PROBABILITY = 0.7, 0.05, 0.1, 1e-6
NO_FLOOR = -1e4


def learnt_events(arrays: Arrays) -> Events:
    """Those that a two-stage model is saved with."""
    items, times = arrays["past_items"], arrays["past_times"]
    sizes = np.diff(arrays["past_session_starts"])
    times = times if len(times) else np.zeros(len(items), dtype=np.int64)
    return Events(items, np.repeat(np.arange(len(sizes)), sizes), times)


class Lookups:
    def __init__(
        self, learnt: EventIndex, products: Products | None, ranker: dict[str, Any], known: int
    ) -> None:
        """The network has a vector for the first `known` items."""
        self._sources, self._known = Sources(**ranker["sources"]), known
        self.size = ranker["candidates"]
        self.is_live = bool(self._sources.trending)  # it reads unknown items and observed events
        self._alike = None
        if products and self._sources.alike:
            self._alike = Alike(products, learnt.spans["count"][1:])
        self._features = HostFeatures(learnt, products, ranker["host_features"])

    def __call__(
        self, index: EventIndex, query: Query, retrieved: np.ndarray, allowed: np.ndarray
    ) -> Arrays:
        if self._alike:
            alike = self._alike(query.prefixes[:, -1], self._sources.alike, allowed)
            retrieved = np.concatenate([alike, retrieved], axis=1)
        found = shortlist(index, query, retrieved, allowed, self._sources, self.size)
        floors = self._floors(found) if self.is_live else np.float32(NO_FLOOR)
        return {
            "shortlist": found.candidates,
            "candidates": np.where(found.candidates < self._known, found.candidates, NO_ITEM),
            "floors": np.where(found.candidates == NO_ITEM, np.float32(-np.inf), floors),
            "host_features": self._features(index, found),
        }

    def _floors(self, found: Shortlist) -> np.ndarray:
        """[B, K]: log probabilities."""
        floors = OF_OBSERVED_MOVES * found.signals[..., Signal.OBSERVED_NEXT]
        floors += OF_TRENDS * found.signals[..., Signal.TRENDING] + LEAST_PROBABILITY
        if (is_unknown := found.candidates >= self._known).any():
            is_own = (found.candidates[:, None] == found.query.prefixes[:, :, None]).any(axis=1)
            floors += np.float32(OF_UNKNOWN_CLICKS) * (is_unknown & is_own)
        return np.log(floors)
