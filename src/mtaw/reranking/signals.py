"""What past sessions say about the items that may follow a prefix.

Only an item's latest clicks are read, and a few clicks around each, so the work for a prefix has a
bound that holds for any log and any catalogue.
"""

import math
from enum import IntEnum

import numpy as np

from mtaw.reranking.compiled import holds, inner
from mtaw.reranking.event_index import EventIndex, around, latest_clicks
from mtaw.reranking.tally import Tally, new_tally, row_of, slot_of, strongest

LATEST_CLICKS = 200  # of each item of the prefix
REACH = 20  # clicks to either side of one of those
NEIGHBOURS = 100
BRIDGES, BRIDGE_CLICKS, BRIDGE_REACH = 30, 20, 4  # the same, for the second hop


class Signal(IntEnum):
    """The columns of the tally. A click that is n steps away counts 1 / n."""

    # Around past clicks on the current item, which is the prefix's last:
    NEXT = 0
    PREVIOUS = 1
    AFTER = 2
    BEFORE = 3
    NEXT_AFTER_SAME_PAIR = 4  # the past session came to it from the same item
    # Around past clicks on any of its items, of which the later count more:
    AFTER_EARLIER_ITEMS = 5
    NEAR_ANY_ITEM = 6
    CO_VISITS = 7
    CO_VISITS_IF_RARE = 8
    TWO_HOPS = 9
    # In the neighbours, which are the past sessions most similar to the prefix:
    NEIGHBOURS_OF_WHOLE_PREFIX = 10
    CLOSEST_NEIGHBOURS = 11
    RECENT_NEIGHBOURS = 12
    BEST_NEIGHBOUR = 13
    NEAR_IN_NEIGHBOURS = 14


SIGNAL_COUNT = len(Signal)


@inner
def gather_signals(index: EventIndex, prefix: np.ndarray, spare_rows: int) -> Tally:
    """By item, with one spare column. `add_second_hop` completes them."""
    matches = 0
    for item in prefix:
        matches += len(latest_clicks(index, item, LATEST_CLICKS))
    most = matches * (2 * REACH + 1) + spare_rows
    tally = new_tally(min(most, len(index.rarity)), np.int64(SIGNAL_COUNT + 1))
    _add_transitions(tally, index, prefix)
    _add_neighbours(tally, index, prefix, matches)
    return tally


@inner
def _add_transitions(tally: Tally, index: EventIndex, prefix: np.ndarray) -> None:
    sums, last = tally.sums, len(prefix) - 1
    for back in range(len(prefix)):
        if holds(prefix[last - back + 1 :], prefix[last - back]):
            continue  # an item counts once, at its latest click
        matches = latest_clicks(index, prefix[last - back], LATEST_CLICKS)
        weight, share, session = 1 / (1 + back), 1 / (len(matches) + 2), -1
        for number in matches:
            posting = index.postings[number]
            is_new_session, session = posting.session != session, posting.session
            match, (start, stop) = posting.place, around(posting, REACH)
            same_pair = last > 0 and match > start and index.items[match - 1] == prefix[last - 1]
            for place in range(start, stop):
                if place == match:
                    continue
                item, distance = index.items[place], place - match
                row, nearness = row_of(tally, item), share / abs(distance)
                sums[row, Signal.NEAR_ANY_ITEM] += weight * nearness
                if is_new_session:
                    clicks = index.item_starts[item + 1] - index.item_starts[item]
                    rareness = math.sqrt(share / clicks)
                    sums[row, Signal.CO_VISITS] += math.sqrt(weight)
                    sums[row, Signal.CO_VISITS_IF_RARE] += weight * rareness / (stop - start)
                if back == 0 and distance > 0:
                    sums[row, Signal.AFTER] += nearness
                    sums[row, Signal.NEXT] += share * (distance == 1)
                    sums[row, Signal.NEXT_AFTER_SAME_PAIR] += same_pair and distance == 1
                elif back == 0:
                    sums[row, Signal.BEFORE] += nearness
                    sums[row, Signal.PREVIOUS] += share * (distance == -1)
                elif distance > 0:
                    sums[row, Signal.AFTER_EARLIER_ITEMS] += weight * nearness


@inner
def _add_neighbours(tally: Tally, index: EventIndex, prefix: np.ndarray, matches: int) -> None:
    # A session's similarity with the whole prefix, and with more weight on its latest clicks.
    sessions, whole, latest = new_tally(matches, np.int64(2)), np.int64(0), np.int64(1)
    anchors = np.empty(matches, np.int64)  # a session's click on the latest item that it shares
    for back in range(len(prefix)):
        item, session = prefix[len(prefix) - 1 - back], -1
        if holds(prefix[len(prefix) - back :], item):
            continue
        recency = 0.8**back
        for number in latest_clicks(index, item, LATEST_CLICKS):
            posting = index.postings[number]
            if posting.session == session:
                continue
            session = posting.session
            row = row_of(sessions, session)
            if not sessions.sums[row, whole]:
                anchors[row] = number
            start, stop = around(posting, REACH)
            overlap = index.rarity[item] / math.sqrt(stop - start)
            sessions.sums[row, whole] += overlap
            sessions.sums[row, latest] += overlap * recency

    sums = tally.sums
    for neighbour in strongest(sessions, latest, np.int64(NEIGHBOURS)):
        posting, similarity = index.postings[anchors[neighbour]], sessions.sums[neighbour, latest]
        anchor, (start, stop) = posting.place, around(posting, REACH)
        freshness = math.exp(-10 * (1 - anchor / len(index.items)))
        for place in range(start, stop):
            row = row_of(tally, index.items[place])
            if place != anchor:
                steps = place - anchor if place > anchor else 2 * (anchor - place)
                sums[row, Signal.NEAR_IN_NEIGHBOURS] += similarity**2 / steps
            if not (index.is_return[place] and holds(index.items[start:place], index.items[place])):
                sums[row, Signal.NEIGHBOURS_OF_WHOLE_PREFIX] += sessions.sums[neighbour, whole] ** 2
                sums[row, Signal.CLOSEST_NEIGHBOURS] += similarity**4
                sums[row, Signal.RECENT_NEIGHBOURS] += similarity**2 * freshness
                sums[row, Signal.BEST_NEIGHBOUR] = max(sums[row, Signal.BEST_NEIGHBOUR], similarity)


@inner
def add_second_hop(tally: Tally, index: EventIndex) -> None:
    """The clicks around the bridges, which are the items nearest to the prefix's.

    It adds no rows, as only the candidates need this signal.
    """
    for bridge in strongest(tally, Signal.NEAR_ANY_ITEM.value, np.int64(BRIDGES)):
        matches = latest_clicks(index, tally.keys[bridge], BRIDGE_CLICKS)
        weight = tally.sums[bridge, Signal.NEAR_ANY_ITEM] / (len(matches) + 2)
        for number in matches:
            posting = index.postings[number]
            match, (start, stop) = posting.place, around(posting, BRIDGE_REACH)
            for place in range(start, stop):
                row = tally.rows[slot_of(tally, index.items[place])]
                if row >= 0 and place != match:
                    tally.sums[row, Signal.TWO_HOPS] += weight / abs(place - match)
