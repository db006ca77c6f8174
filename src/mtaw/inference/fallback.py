"""The list for a session with no known item: what is popular, and what is trending now.

Shapes: B prefixes, K items in a list, N items that the first stage scores.
"""

from typing import TYPE_CHECKING

import numpy as np

from mtaw.data.examples import Examples
from mtaw.data.schema import NO_ITEM
from mtaw.inference.filters import Filter

if TYPE_CHECKING:
    from mtaw.reranking.observing import GrowingIndex

LEARNT_WEIGHT = 0.3  # beside the observed trends, whose weight grows from 0 to 1


class Fallback:
    def __init__(self, clicks: np.ndarray, item_count: int) -> None:
        self._shares = np.pad(clicks / (clicks.sum() or 1), (0, item_count - len(clicks)))
        self._order = np.argsort(-self._shares, kind="stable")
        self._log_shares = np.log(self._shares + 1e-9).astype(np.float32)

    def lists(
        self,
        examples: Examples,
        k: int,
        allowed: Filter,
        events: "GrowingIndex | None",
        new_only: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """[B, K] items, and their shares of the clicks."""
        popular = self._popular(k, allowed)
        items, scores = np.full((len(examples), k), NO_ITEM), np.full((len(examples), k), -np.inf)
        items[:, : len(popular)], scores[:, : len(popular)] = popular, self._shares[popular]
        if not events:
            return items, scores
        from mtaw.reranking.rules import observed_trends

        times = np.maximum(examples.times(), events.index.learnt_until + 1)
        for row in np.flatnonzero(events.has_observed(times)):
            trending, trends = observed_trends(events.index, times[row])
            pool, places = np.unique(np.r_[trending, popular], return_inverse=True)
            weights = np.bincount(places[: len(trends)], trends, len(pool))
            is_scored = pool < len(self._shares)
            weights[is_scored] += LEARNT_WEIGHT * self._shares[pool[is_scored]]
            is_own = np.isin(pool, examples.excluded(np.array([row]), new_only=new_only))
            best = np.argsort(-weights, kind="stable")
            best = best[(allowed.allows(pool) & ~is_own)[best]][:k]
            items[row, : len(best)] = pool[best]
            scores[row, : len(best)] = weights[best] / (LEARNT_WEIGHT + trends.sum())
        return items, scores

    def as_first_stage(self, rows: int, k: int, allowed: Filter) -> tuple[np.ndarray, ...]:
        """[B, K] items and their log probabilities, and [B, N] of the latter."""
        items, scores = np.full((rows, k), NO_ITEM), np.full((rows, k), -np.inf, np.float32)
        popular = self._popular(k, allowed)
        items[:, : len(popular)], scores[:, : len(popular)] = popular, self._log_shares[popular]
        return items, scores, np.tile(self._log_shares, (rows, 1))

    def _popular(self, k: int, allowed: Filter) -> np.ndarray:
        count = 4 * k
        while True:  # most filters leave enough of the first few
            popular = self._order[:count][allowed.allows(self._order[:count])]
            if len(popular) >= k or count >= len(self._order):
                return popular[:k]
            count *= 16
