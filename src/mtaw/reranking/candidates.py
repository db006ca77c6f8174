"""Each prefix's candidates: some from each source in turn, and then the network's best.

Shapes: B prefixes, T clicks, H items in a history, K candidates.
"""

from typing import NamedTuple

import numpy as np

from mtaw.data.examples import Examples
from mtaw.data.schema import NO_ITEM
from mtaw.reranking.compiled import entry_point, holds, inlined, inner
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.signals import (
    OBSERVED_CLICKS,
    SIGNAL_COUNT,
    SPARE,
    TRENDING_EVENTS,
    Signal,
    add_observed_moves,
    add_trends,
    complete_signals,
    gather_signals,
)
from mtaw.reranking.tally import Tally, row_of, strongest


class Sources(NamedTuple):
    """The most candidates that each gives. A model is saved with its own numbers."""

    neighbours: int
    session: int = 0
    history: int = 0
    observed_moves: int = 0
    trending: int = 0
    alike: int = 0  # by their attributes


class Query(NamedTuple):
    """Prefixes as the host sees them, which is with any items that the network lacks."""

    prefixes: np.ndarray  # [B, T]; a short row is padded with its own last click
    lengths: np.ndarray  # [B]
    types: np.ndarray  # [B, T]
    histories: np.ndarray  # [B, H], latest first, padded with `NO_ITEM`
    times: np.ndarray  # [B]: only earlier events count
    excluded: np.ndarray  # [B, any number]: the items that each row's list may not hold

    @classmethod
    def of(
        cls,
        examples: Examples,
        rows: np.ndarray,
        window: int,
        excluded: np.ndarray,
        index: EventIndex,
    ) -> "Query":
        clicks, histories = examples.padded(rows, window, ["type"]), np.zeros((len(rows), 0), int)
        if (earlier := examples.histories) is not None:
            back = np.arange(earlier.lengths[rows].max())
            items = earlier.clicks.take(earlier.ends[rows, None] - 1 - back, mode="clip")
            histories = np.where(back < earlier.lengths[rows, None], items, NO_ITEM)
        times = np.maximum(examples.times(rows), index.learnt_until + 1)
        return cls(clicks["items"], clicks["lengths"], clicks["type"], histories, times, excluded)

    def take(self, rows: slice) -> "Query":
        return Query(*(values[rows] for values in self))


class Shortlist(NamedTuple):
    query: Query
    candidates: np.ndarray  # [B, K], padded with `NO_ITEM`
    signals: np.ndarray  # [B, K, signals]


def shortlist(
    index: EventIndex,
    query: Query,
    retrieved: np.ndarray,  # [B, K or more]: any alike products, and then the network's best
    allowed: np.ndarray,  # by item; the last value also stands for all further items
    sources: Sources,
    size: int,
) -> Shortlist:
    candidates = np.full((len(retrieved), size), NO_ITEM)
    signals = np.zeros((len(retrieved), size, SIGNAL_COUNT), np.float32)
    _fill(index, query, retrieved, allowed, sources, candidates, signals)
    return Shortlist(query, candidates, signals)


@entry_point
def _fill(
    index: EventIndex,
    query: Query,
    retrieved: np.ndarray,
    allowed: np.ndarray,
    sources: Sources,
    candidates: np.ndarray,
    signals: np.ndarray,
) -> None:
    size = candidates.shape[1]
    spare_rows = size + (TRENDING_EVENTS + OBSERVED_CLICKS if sources.trending else 0)
    for row in range(len(candidates)):
        prefix, time = query.prefixes[row][: query.lengths[row]], query.times[row]
        own, excluded = candidates[row], query.excluded[row]
        tally = gather_signals(index, prefix, time, spare_rows)
        if sources.trending:
            add_trends(tally, index, time, np.bool_(True))
            add_observed_moves(tally, index, prefix[-1], time)

        count = _append(own, np.int64(0), prefix[::-1].copy(), sources.session, allowed, excluded)
        count = _append(own, count, query.histories[row], sources.history, allowed, excluded)
        for signal, most in (
            (Signal.NEAR_IN_NEIGHBOURS.value, sources.neighbours),
            (Signal.OBSERVED_NEXT.value, sources.observed_moves),
            (Signal.TRENDING_MOVES.value, sources.trending),
        ):
            if most:
                items = best_items(tally, signal, most, allowed, np.concatenate((prefix, excluded)))
                count = _append(own, count, items, most, allowed, excluded)
        count = _append(own, count, retrieved[row], size, allowed, excluded)

        complete_signals(tally, index, own[:count], query.histories[row], time)
        for column in range(count):
            entry = row_of(tally, own[column])
            for signal in range(SIGNAL_COUNT):
                signals[row, column, signal] = tally.sums[entry, signal]


@inner
def best_items(
    tally: Tally, signal: int, count: int, allowed: np.ndarray, excluded: np.ndarray
) -> np.ndarray:
    """Those with the strongest signal, of the ones that may be listed."""
    for entry in range(tally.size[0]):
        strength = tally.sums[entry, signal]
        may_be_listed = strength and _may_be_listed(tally.keys[entry], allowed, excluded)
        tally.sums[entry, SPARE] = strength if may_be_listed else 0
    items = strongest(tally, np.int64(SPARE), count)
    for place in range(len(items)):
        items[place] = tally.keys[items[place]]
    return items


@inner
def _append(
    own: np.ndarray,
    count: int,
    items: np.ndarray,
    most: int,
    allowed: np.ndarray,
    excluded: np.ndarray,
) -> int:
    """To the first `count` of `own`, add up to `most` of the items. Returns the new count."""
    full = min(count + most, len(own))
    for item in items:
        if count < full and _may_be_listed(item, allowed, excluded) and not holds(own, item):
            own[count] = item
            count += 1
    return count


@inlined
def _may_be_listed(item: int, allowed: np.ndarray, excluded: np.ndarray) -> bool:
    return item != NO_ITEM and allowed[min(item, len(allowed) - 1)] and not holds(excluded, item)
