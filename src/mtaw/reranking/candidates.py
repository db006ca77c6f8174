"""Each prefix's candidates: new items that stand out in its neighbours, then the network's best.

Shapes: B prefixes, T clicks, K candidates, N items.
"""

from typing import NamedTuple

import numpy as np

from mtaw.data.schema import NO_ITEM
from mtaw.reranking.compiled import entry_point, holds
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.signals import SIGNAL_COUNT, Signal, add_second_hop, gather_signals
from mtaw.reranking.tally import row_of, strongest

PROPOSED_SHARE = 0.3  # of the candidates come from the neighbours, at most


class Shortlist(NamedTuple):
    prefixes: np.ndarray  # [B, T]
    lengths: np.ndarray  # [B]
    candidates: np.ndarray  # [B, K], padded with `NO_ITEM`
    signals: np.ndarray  # [B, K, signals]


def shortlist(
    index: EventIndex,
    prefixes: np.ndarray,
    lengths: np.ndarray,
    retrieved: np.ndarray,  # [B, K or more]: the network's items, best first
    blocked: np.ndarray,  # [N]: not 0 for an item that no list may hold
    excluded: np.ndarray,  # [B, any number]: the items that each row's list may not hold
    size: int,
) -> Shortlist:
    candidates = np.full((len(prefixes), size), NO_ITEM)
    signals = np.zeros((len(prefixes), size, SIGNAL_COUNT), np.float32)
    _fill(index, prefixes, lengths, retrieved, blocked, excluded, candidates, signals)
    return Shortlist(prefixes, lengths, candidates, signals)


@entry_point
def _fill(
    index: EventIndex,
    prefixes: np.ndarray,
    lengths: np.ndarray,
    retrieved: np.ndarray,
    blocked: np.ndarray,
    excluded: np.ndarray,
    candidates: np.ndarray,
    signals: np.ndarray,
) -> None:
    size, spare_column = candidates.shape[1], np.int64(SIGNAL_COUNT)
    for row in range(len(prefixes)):
        prefix, own, left_out = prefixes[row][: lengths[row]], candidates[row], excluded[row]
        tally = gather_signals(index, prefix, size)
        for entry in range(tally.size[0]):
            item, strength = tally.keys[entry], tally.sums[entry, Signal.NEAR_IN_NEIGHBOURS]
            if strength and not (blocked[item] or holds(prefix, item) or holds(left_out, item)):
                tally.sums[entry, spare_column] = strength
        count = 0
        for entry in strongest(tally, spare_column, int(PROPOSED_SHARE * size)):
            own[count] = tally.keys[entry]
            count += 1
        proposed = own[:count]
        for item in retrieved[row]:
            if item != NO_ITEM and count < size and not holds(proposed, item):
                own[count] = item
                row_of(tally, item)
                count += 1
        add_second_hop(tally, index)
        for column in range(count):
            entry = row_of(tally, own[column])
            for signal in range(SIGNAL_COUNT):
                signals[row, column, signal] = tally.sums[entry, signal]
