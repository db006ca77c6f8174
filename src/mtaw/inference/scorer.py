"""A model's lists. Validation, test and recommendation all come through here.

It needs no torch. The model's stages are handed to it as functions of named arrays:
`mtaw.inference.stages` defines them, and either PyTorch or ONNX Runtime runs them.

Shapes: E examples, B of them in a batch, T clicks, K items in a list, N items.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mtaw.arrays import Arrays
from mtaw.data.examples import Examples
from mtaw.data.schema import NO_ITEM

T = TypeVar("T")
R = TypeVar("R")

# Its first two results are NumPy arrays. Any others stay on its device, for the next stage.
Stage = Callable[[dict[str, Any]], Sequence[Any]]

MAX_PREFIX_CLICKS_PER_BATCH = 1_000_000
ROWS_PER_LOOKUP = 64


class Lists(NamedTuple):
    """Best first. A list with too few items ends in `NO_ITEM`, scored minus infinity."""

    items: np.ndarray  # [E, K]
    scores: np.ndarray  # [E, K]
    is_fallback: np.ndarray  # [E]: the prefix has no known item, so it gets popular ones


class Scorer:
    """For as long as the model's weights stay as they are. Threads may share one."""

    def __init__(
        self,
        stages: dict[str, Stage],
        arrays: Arrays,  # the model's `fallback`, and a two-stage model's past sessions
        description: dict[str, Any],  # as `mtaw.inference.stages.describe` gives it
        batch_size: int,
        *,
        threaded: bool,  # a stage uses one core, so several batches run at once
    ) -> None:
        self.stages, self.batch_size, self._threaded = stages, batch_size, threaded
        self.item_count, self.window = description["item_count"], description["window"]
        self._columns, weights = description["event_columns"], arrays["fallback"]
        self._fallback_order = np.argsort(-weights, kind="stable")
        self._fallback_scores = weights / (weights.sum() or 1)
        self._nothing_blocked = np.zeros(self.item_count, np.float32)
        self._candidate_count = 0
        if ranker := description.get("ranker"):
            from mtaw.reranking.event_index import EventIndex  # loads Numba
            from mtaw.reranking.features import HostFeatures

            past = arrays["past_items"], arrays["past_session_starts"]
            self._index = EventIndex.of(*past, self.item_count)
            self._host_features = HostFeatures(self._index, ranker["host_features"])
            self._candidate_count = ranker["candidates"]

    def lists(
        self,
        examples: Examples,
        k: int,
        allowed: np.ndarray | None = None,  # [N]: false for an item that no list may hold
        *,
        new_only: bool = False,  # leave out each prefix's own items
    ) -> Lists:
        """Unknown items in a prefix are skipped."""
        k = min(k, self.item_count)
        items = np.full((len(examples), k), NO_ITEM, dtype=np.int32)
        scores = np.full(items.shape, -np.inf, dtype=np.float32)
        is_fallback = np.ones(len(examples), dtype=bool)

        def fill(batch: tuple[np.ndarray, Arrays]) -> None:
            rows, query = batch
            items[rows], scores[rows] = self._best(query, k)
            is_fallback[rows] = False

        queries = self.queries(examples, allowed, new_only=new_only)
        if self._threaded and len(examples) > self.batch_size:
            _in_threads(fill, list(queries))
        else:
            for batch in queries:
                fill(batch)
        if is_fallback.any():
            order = self._fallback_order
            popular = (order if allowed is None else order[allowed[order]])[:k]
            items[is_fallback, : len(popular)] = popular
            scores[is_fallback, : len(popular)] = self._fallback_scores[popular]
        return Lists(items, scores, is_fallback)

    def queries(
        self, examples: Examples, allowed: np.ndarray | None = None, *, new_only: bool = False
    ) -> Iterator[tuple[np.ndarray, Arrays]]:
        """Batches of the examples that have a known item: their numbers, and the stages' inputs."""
        known, size, blocked = examples.known(self.item_count), self.batch_size, None
        if allowed is not None:
            blocked = np.where(allowed, self._nothing_blocked, -np.inf)
        if new_only:
            size = min(size, max(1, MAX_PREFIX_CLICKS_PER_BATCH // known.lengths.max(initial=1)))
        by_length = known.lengths.argsort(kind="stable")
        for start in range(len(known) - np.count_nonzero(known.lengths), len(known), size):
            rows = by_length[start : start + size]
            query = known.padded(rows, self.window, self._columns)
            query["blocked"] = self._nothing_blocked if blocked is None else blocked
            if new_only:
                query["excluded"] = known.padded(rows, known.lengths[rows[-1]])["items"]
            else:
                current = examples.clicks[examples.ends[rows, None] - 1]
                is_excluded = (current < self.item_count) & examples.are_moves
                query["excluded"] = np.where(is_excluded, current, NO_ITEM)
            yield rows, query

    def attention(self, prefix: list[int]) -> np.ndarray | None:
        """The share of attention of each click in the window, if the model has any to show."""
        if "attention" not in self.stages:
            return None
        queries = self.queries(Examples.from_open_sessions([prefix]))
        return next((self.stages["attention"](query)[0][0] for _, query in queries), np.zeros(0))

    def retrieve(self, query: Arrays, k: int = 0) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The first stage's best items and their scores, and any second stage's inputs."""
        query = query | {"k": np.array(max(k, self._candidate_count))}
        items, scores, *of_network = self.stages["retrieve"](query)
        items = np.where(scores > -np.inf, items, NO_ITEM)
        if not self._candidate_count:
            return items, scores, {}
        from mtaw.reranking.candidates import shortlist

        def look_up(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            prefixes = query["items"][rows], query["lengths"][rows]
            filters = query["blocked"], query["excluded"][rows]
            found = shortlist(self._index, *prefixes, items[rows], *filters, self._candidate_count)
            return found.candidates, self._host_features(found)

        size = math.ceil(len(items) / math.ceil(len(items) / ROWS_PER_LOOKUP))  # parts of one size
        parts = _in_threads(look_up, [slice(at, at + size) for at in range(0, len(items), size)])
        of_host = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        names = "all_scores", "sessions", "candidates", "host_features"
        return items, scores, query | dict(zip(names, (*of_network, *of_host), strict=True))

    def _best(self, query: Arrays, k: int) -> tuple[np.ndarray, np.ndarray]:
        retrieved, of_retrieved, inputs = self.retrieve(query, k)
        if not inputs:
            return retrieved, of_retrieved
        items, scores = self.stages["rerank"](
            inputs | {"k": np.array(min(k, self._candidate_count))}
        )
        if k <= self._candidate_count:
            return items, scores
        # The other items follow the candidates, in the network's order.
        is_left = ~np.array(list(map(np.isin, retrieved, items)))
        order = (~is_left).argsort(kind="stable")[:, : k - self._candidate_count]
        lowered = scores.min(axis=1, keepdims=True) + of_retrieved
        others, of_others = (
            np.take_along_axis(np.where(is_left, values, padding), order, axis=1)
            for values, padding in [(retrieved, NO_ITEM), (lowered, -np.inf)]
        )
        return np.hstack([items, others]), np.hstack([scores, of_others])


def _in_threads(function: Callable[[T], R], tasks: list[T]) -> list[R]:
    if len(tasks) == 1:
        return [function(tasks[0])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, tasks))
