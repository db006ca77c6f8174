"""Lists from the event index alone, with nothing trained.

Shapes: B prefixes, K items in a list.
"""

import numpy as np

from mtaw.data.schema import NO_ITEM
from mtaw.reranking.candidates import Query, best_items
from mtaw.reranking.compiled import entry_point
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.signals import TRENDING_EVENTS, Signal, add_trends, gather_signals
from mtaw.reranking.tally import new_tally

TREND_WEIGHT = 0.001  # beside a co-visit


@entry_point
def observed_trends(index: EventIndex, time: int) -> tuple[np.ndarray, np.ndarray]:
    """The items of the latest observed events, and their shares of those."""
    tally = new_tally(np.int64(TRENDING_EVENTS), np.int64(Signal.TRENDING_MOVES + 1))
    add_trends(tally, index, time, np.bool_(False))
    return tally.keys[: tally.size[0]], tally.sums[: tally.size[0], Signal.TRENDING.value]


@entry_point
def live_rule(index: EventIndex, query: Query, allowed: np.ndarray, lists: np.ndarray) -> None:
    """Fill [B, K] with the baseline `live_rule`: co-visited items, and then trending ones."""
    for row in range(len(lists)):
        prefix, time = query.prefixes[row][: query.lengths[row]], query.times[row]
        tally = gather_signals(index, prefix, time, np.int64(TRENDING_EVENTS))
        add_trends(tally, index, time, np.bool_(True))
        for sums in tally.sums[: tally.size[0]]:
            sums[Signal.NEAR_ANY_ITEM] += TREND_WEIGHT * sums[Signal.TRENDING]
        signal = np.int64(Signal.NEAR_ANY_ITEM)
        items = best_items(tally, signal, lists.shape[1], allowed, query.excluded[row])
        for place in range(lists.shape[1]):
            lists[row, place] = items[place] if place < len(items) else NO_ITEM


@entry_point
def co_visits(index: EventIndex, prefix: np.ndarray, time: int) -> tuple[np.ndarray, np.ndarray]:
    """The items that other sessions clicked near the prefix's, and how near and often."""
    tally = gather_signals(index, prefix, time, np.int64(0))
    return tally.keys[: tally.size[0]], tally.sums[: tally.size[0], Signal.NEAR_ANY_ITEM.value]
