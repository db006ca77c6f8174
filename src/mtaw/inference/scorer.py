"""A model's lists. Validation, test and recommendation all come through here.

It needs no torch. The model's stages are handed to it as functions of named arrays:
`mtaw.inference.stages` defines them, and either PyTorch or ONNX Runtime runs them.

Shapes: E examples, B of them in a batch, T clicks, K items in a list, N items that it scores.
"""

import copy
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from mtaw.arrays import Arrays
from mtaw.data.events import NO_EVENTS, Events
from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.data.schema import NO_ITEM
from mtaw.inference.fallback import Fallback
from mtaw.inference.filters import Filter
from mtaw.inference.first_stage import Inputs, Stage, approximately, by_popularity, exactly
from mtaw.inference.placing import item_table, scored_items

if TYPE_CHECKING:
    from mtaw.inference.neighbours import NeighbourSearch
    from mtaw.reranking.lookups import Lookups
    from mtaw.reranking.observing import GrowingIndex

T = TypeVar("T")
R = TypeVar("R")

MAX_PREFIX_CLICKS_PER_BATCH = 1_000_000
ROWS_PER_LOOKUP = 64


class Lists(NamedTuple):
    """Best first. A list with too few items ends in `NO_ITEM`, scored minus infinity."""

    items: np.ndarray  # [E, K]
    scores: np.ndarray  # [E, K]
    is_fallback: np.ndarray  # [E]: the network knows none of the prefix's items


class Scorer:
    """For as long as the model's weights stay as they are. Threads may share one, to read."""

    def __init__(
        self,
        stages: dict[str, Stage],
        arrays: Arrays,  # the model's weights, once its products are placed
        description: dict[str, Any],  # as `mtaw.inference.stages.describe` gives it
        products: Products | None,
        batch_size: int,
        *,
        threaded: bool,  # a stage uses one core, so several batches run at once
        search: "NeighbourSearch | None" = None,  # for approximate retrieval
    ) -> None:
        self.stages, self.batch_size, self._threaded = stages, batch_size, threaded
        self.window, self._columns = description["window"], description["event_columns"]
        self.item_count = scored_items(arrays)
        self._fallback = Fallback(arrays["fallback"], self.item_count)
        self.search, self._vectors = search, item_table(arrays)[0]
        self._unfiltered = Filter(np.ones(1, dtype=bool), self.item_count)
        self.events: GrowingIndex | None = None
        self._lookups: Lookups | None = None
        if ranker := description.get("ranker"):
            from mtaw.reranking import lookups  # loads Numba

            self.events = _index_of(lookups.learnt_events(arrays), description["item_count"])
            self._lookups = lookups.Lookups(self.events.index, products, ranker, self.item_count)
        self.is_live = bool(self._lookups and self._lookups.is_live)

    def observe(self, events: Events) -> None:
        """A model with no ranker counts them in its fallback alone."""
        self.events = self.events or _index_of(NO_EVENTS, 0)
        self.events.add(events)

    def replay(self, events: Events) -> None:
        """Observe a held-out period. No lookup could leave out its events from before training's
        end, as a test log that overlaps the training log has, so those are dropped.
        """
        self.observe(events.after(self.events.index.learnt_until) if self.events else events)

    def frozen(self) -> "Scorer":
        """A copy that has observed nothing."""
        scorer = copy.copy(self)
        scorer.events = self.events and self.events.as_learnt()
        return scorer

    def lists(
        self,
        examples: Examples,
        k: int,
        allowed: Filter | None = None,
        *,
        new_only: bool = False,  # leave out each prefix's own items
    ) -> Lists:
        """The network skips the items that it lacks. A live ranker reads and lists them."""
        items = np.full((len(examples), k), NO_ITEM, dtype=np.int32)
        scores = np.full(items.shape, -np.inf, dtype=np.float32)
        is_fallback, is_left = np.ones((2, len(examples)), dtype=bool)
        allowed = allowed or self._unfiltered

        def fill(batch: tuple[np.ndarray, Inputs]) -> None:
            rows, query = batch
            best, of_best = self._best(query, k)
            items[rows, : best.shape[1]], scores[rows, : best.shape[1]] = best, of_best
            is_fallback[rows], is_left[rows] = query["items"][:, 0] == NO_ITEM, False

        queries = self.queries(examples, allowed, new_only=new_only)
        if self._threaded and len(examples) > self.batch_size:
            _in_threads(fill, list(queries))
        else:
            for batch in queries:
                fill(batch)
        if is_left.any():
            left = examples.take(is_left)
            items[is_left], scores[is_left] = self._fallback.lists(
                left, k, allowed, self.events, new_only
            )
        return Lists(items, scores, is_fallback)

    def queries(
        self, examples: Examples, allowed: Filter | None = None, *, new_only: bool = False
    ) -> Iterator[tuple[np.ndarray, Inputs]]:
        """Batches of the examples that need the model: their numbers, and the stages' inputs."""
        known, size = examples.known(self.item_count), self.batch_size
        if new_only:
            longest = examples.lengths.max(initial=1)
            size = min(size, max(1, MAX_PREFIX_CLICKS_PER_BATCH // longest))
        by_length = known.lengths.argsort(kind="stable")
        unknown, others = np.split(by_length, [len(known) - np.count_nonzero(known.lengths)])
        for group in (self._worth_ranking(examples, unknown), others):
            for start in range(0, len(group), size):
                rows = group[start : start + size]
                if group is others:
                    query: Inputs = known.padded(rows, self.window, self._columns)
                else:
                    query = examples.padded(rows, 1, self._columns)
                    query["items"][:] = NO_ITEM
                excluded = examples.excluded(rows, new_only=new_only)
                query["excluded"] = np.where(excluded < self.item_count, excluded, NO_ITEM)
                query["filter"] = allowed or self._unfiltered
                if self._lookups and self.events:
                    from mtaw.reranking.candidates import Query

                    clicks = examples if self.is_live else known
                    query["host"] = Query.of(clicks, rows, self.window, excluded, self.events.index)
                yield rows, query

    def attention(self, prefix: list[int]) -> np.ndarray | None:
        """The share of attention of each click in the window, if the model has any to show."""
        if "attention" not in self.stages:
            return None
        queries = self.queries(Examples.from_open_sessions([prefix]))
        return next((self.stages["attention"](query)[0][0] for _, query in queries), np.zeros(0))

    def has_vector(self, item: int) -> bool:
        return 0 <= item < len(self._vectors) and bool(self._vectors[item].any())

    def nearest(self, item: int, k: int, allowed: Filter) -> Lists:
        """By the cosines of their vectors with its own."""
        vector = self._vectors[item] / np.linalg.norm(self._vectors[item])
        if self.search:
            items, cosines = self.search(vector[None], k, allowed, with_prior=False)
            return Lists(items, cosines, np.zeros(1, dtype=bool))
        with np.errstate(invalid="ignore"):
            return best_of(self._vectors @ vector / self._lengths, k, allowed)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.sqrt(np.einsum("nd,nd->n", self._vectors, self._vectors))

    def retrieve(self, query: Inputs, k: int = 0) -> tuple[np.ndarray, np.ndarray, Inputs]:
        """The first stage's best items and their scores, and any second stage's inputs."""
        lookups, rows = self._lookups, len(query["items"])
        k = min(max(k, lookups.size if lookups else 0), self.item_count)
        if query["items"][0, 0] == NO_ITEM:
            best = by_popularity(self._fallback, self._vectors.shape[1], query, k)
        elif self.search:
            best = approximately(self.stages, self.search, query, k)
        else:
            best = exactly(self.stages, query, k)
        if not lookups or not (events := self.events):
            return best.items, best.scores, {}

        def look_up(part: slice) -> Arrays:
            own = query["host"].take(part), best.items[part]
            return lookups(events.index, *own, query["filter"].mask)

        size = math.ceil(rows / math.ceil(rows / ROWS_PER_LOOKUP))  # parts of one size
        found, *more = _in_threads(look_up, [slice(at, at + size) for at in range(0, rows, size)])
        if more:
            found = {key: np.concatenate([part[key] for part in (found, *more)]) for key in found}
        return best.items, best.scores, query | found | best.for_ranker(found["candidates"])

    def _worth_ranking(self, examples: Examples, rows: np.ndarray) -> np.ndarray:
        """Of these prefixes with no known item, those with more to go on than popularity."""
        if not len(rows) or not self.is_live or not self.events:
            return rows[:0]
        unknown = examples.take(rows := rows[examples.lengths[rows] > 0])
        has_more = (unknown.lengths > 1) | self.events.has_observed(unknown.times())
        return rows[has_more | (unknown.histories is not None and unknown.histories.lengths > 0)]

    def _best(self, query: Inputs, k: int) -> tuple[np.ndarray, np.ndarray]:
        retrieved, of_retrieved, inputs = self.retrieve(query, k)
        if not inputs:
            return retrieved, of_retrieved
        size = inputs["shortlist"].shape[1]
        columns, scores = self.stages["rerank"](inputs | {"k": np.array(min(k, size))})
        items = inputs["shortlist"][np.arange(len(columns))[:, None], columns]
        if k <= size:
            return items, scores
        # The other items follow the candidates, in the network's order.
        is_left = ~np.array(list(map(np.isin, retrieved, items)))
        order = (~is_left).argsort(kind="stable")[:, : k - size]
        lowered = scores.min(axis=1, keepdims=True) + of_retrieved
        others, of_others = (
            np.take_along_axis(np.where(is_left, values, padding), order, axis=1)
            for values, padding in [(retrieved, NO_ITEM), (lowered, -np.inf)]
        )
        return np.hstack([items, others]), np.hstack([scores, of_others])


def best_of(scores: np.ndarray, k: int, allowed: Filter) -> Lists:
    """One list, from a score for each item. NaN keeps an item out."""
    (items,) = np.nonzero(allowed.allows(np.arange(len(scores))) & ~np.isnan(scores))
    if len(items) > k:
        items = items[scores[items] >= np.partition(scores[items], -k)[-k]]
    best = items[np.argsort(-scores[items], kind="stable")[:k]]
    return Lists(best[None], scores[best][None], np.zeros(1, dtype=bool))


def _index_of(learnt: Events, item_count: int) -> "GrowingIndex":
    from mtaw.reranking.observing import GrowingIndex

    return GrowingIndex(learnt, item_count)


def _in_threads(function: Callable[[T], R], tasks: list[T]) -> list[R]:
    if len(tasks) == 1:
        return [function(tasks[0])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, tasks))
