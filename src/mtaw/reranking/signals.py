"""What other sessions, up to a given time, say about the items that may follow a prefix.

Only an item's latest clicks are read, and a few clicks around each, so the work for a prefix has a
bound that holds for any log and any catalogue.
"""

import math
from enum import IntEnum

import numpy as np

from mtaw.reranking.compiled import holds, inlined, inner
from mtaw.reranking.event_index import (
    ALL_ITEMS,
    NO_EVENT,
    EventIndex,
    around,
    clicks_before,
    is_before,
    latest_clicks,
    time_of_latest,
)
from mtaw.reranking.tally import Tally, new_tally, row_of, slot_of, strongest

LATEST_CLICKS = 200  # of each item of the prefix
REACH = 20  # clicks to either side of one of those
NEIGHBOURS = 100
BRIDGES, BRIDGE_CLICKS, BRIDGE_REACH = 30, 20, 4  # the same, for the second hop
TRENDING_EVENTS, TREND_FADING = 1000, 1 - 1 / 400
OBSERVED_CLICKS, RECENT_EVENTS = 600, 5000
HISTORY_ITEMS, HISTORY_CLICKS = 8, 100
PRIOR_MOVES = 10  # so that a few observed moves give only small shares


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
    # Only a log with times has the rest. Among the latest events of all sessions:
    TRENDING = 15
    TRENDING_MOVES = 16  # without the sessions' first clicks
    # Among the events that were observed after training:
    OBSERVED_NEXT = 17
    RECENT_NEXT = 18
    OBSERVED_NEAR = 19
    NEAR_HISTORY = 20  # around clicks on the latest items of the visitor's history


SIGNAL_COUNT = len(Signal)
SPARE = SIGNAL_COUNT  # a further column, for choosing among the rows


@inner
def gather_signals(index: EventIndex, prefix: np.ndarray, time: int, spare_rows: int) -> Tally:
    """By item. `complete_signals` completes them for the candidates."""
    matches = 0
    for item in prefix:
        matches += len(latest_clicks(index, item, LATEST_CLICKS, time))
    most = min(matches * (2 * REACH + 1), len(index.spans)) + spare_rows
    tally = new_tally(most, np.int64(SIGNAL_COUNT + 1))
    _add_transitions(tally, index, prefix, time)
    _add_neighbours(tally, index, prefix, time, matches)
    return tally


@inner
def _add_transitions(tally: Tally, index: EventIndex, prefix: np.ndarray, time: int) -> None:
    sums, last, items = tally.sums, len(prefix) - 1, np.empty(2 * REACH + 1, np.int32)
    for back in range(len(prefix)):
        if holds(prefix[last - back + 1 :], prefix[last - back]):
            continue  # an item counts once, at its latest click
        matches = latest_clicks(index, prefix[last - back], LATEST_CLICKS, time)
        weight, share, session = 1 / (1 + back), 1 / (len(matches) + 2), -1
        for posting in matches:
            event = index.postings[posting]
            own_session = index.events[event].session
            is_new_session, session = own_session != session, own_session
            start, stop = around(index, event, REACH, time, items)
            same_pair = last > 0 and start < REACH and items[REACH - 1] == prefix[last - 1]
            co_visit = is_new_session * math.sqrt(weight)
            if_rare = is_new_session * weight * math.sqrt(share) / (stop - start)
            for place in range(start, stop):
                if place == REACH:
                    continue
                distance = place - REACH
                row, nearness = row_of(tally, items[place]), share / abs(distance)
                sums[row, Signal.NEAR_ANY_ITEM] += weight * nearness
                sums[row, Signal.CO_VISITS] += co_visit
                sums[row, Signal.CO_VISITS_IF_RARE] += if_rare
                if event >= index.learnt:
                    sums[row, Signal.OBSERVED_NEAR] += weight * nearness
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
def _add_neighbours(
    tally: Tally, index: EventIndex, prefix: np.ndarray, time: int, matches: int
) -> None:
    # A session's similarity with the whole prefix, and with more weight on its latest clicks.
    sessions, whole, latest = new_tally(matches, np.int64(2)), np.int64(0), np.int64(1)
    anchors = np.empty(matches, np.int64)  # a session's click on the latest item that it shares
    counted_for, items = np.empty(matches, np.int64), np.empty(2 * REACH + 1, np.int32)
    for back in range(len(prefix)):
        item = prefix[len(prefix) - 1 - back]
        if holds(prefix[len(prefix) - back :], item):
            continue
        recency, rarity = 0.8**back, _rarity(index, item, time)
        for posting in latest_clicks(index, item, LATEST_CLICKS, time):
            event = index.postings[posting]
            row = row_of(sessions, index.events[event].session)
            if not sessions.sums[row, whole]:
                anchors[row] = event
            elif counted_for[row] == item:
                continue
            start, stop = around(index, event, REACH, time, items)
            counted_for[row], overlap = item, rarity / math.sqrt(stop - start)
            sessions.sums[row, whole] += overlap
            sessions.sums[row, latest] += overlap * recency

    sums, (first, now) = tally.sums, clicks_before(index, ALL_ITEMS, time)
    for neighbour in strongest(sessions, latest, np.int64(NEIGHBOURS)):
        event, similarity = anchors[neighbour], sessions.sums[neighbour, latest]
        start, stop = around(index, event, REACH, time, items)
        if event >= index.learnt:  # its number tells only when it arrived
            event = clicks_before(index, ALL_ITEMS, index.times[event])[1] - first
        freshness = math.exp(-10 * (1 - event / (now - first)))
        for place in range(start, stop):
            row = row_of(tally, items[place])
            if place != REACH:
                steps = place - REACH if place > REACH else 2 * (REACH - place)
                sums[row, Signal.NEAR_IN_NEIGHBOURS] += similarity**2 / steps
            if not _is_again(items, start, place):
                sums[row, Signal.NEIGHBOURS_OF_WHOLE_PREFIX] += sessions.sums[neighbour, whole] ** 2
                sums[row, Signal.CLOSEST_NEIGHBOURS] += similarity**4
                sums[row, Signal.RECENT_NEIGHBOURS] += similarity**2 * freshness
                sums[row, Signal.BEST_NEIGHBOUR] = max(sums[row, Signal.BEST_NEIGHBOUR], similarity)


@inlined
def _is_again(items: np.ndarray, start: int, place: int) -> bool:
    """As `holds`, without the cost of a slice."""
    found = False
    for earlier in range(start, place):
        found |= items[earlier] == items[place]
    return found


@inlined
def _rarity(index: EventIndex, item: int, time: int) -> float:
    """Its inverse session frequency."""
    start, stop = clicks_before(index, item, time)
    returns = index.learnt_returns[item] if item < len(index.learnt_returns) else 0
    return math.log1p(max(index.learnt_sessions, 1) / (stop - start - returns + 5)) / 8


@inner
def add_trends(tally: Tally, index: EventIndex, time: int, learnt_too: bool) -> None:
    """Each item's share of the latest events. A session counts once for an item."""
    weight = 1 - TREND_FADING
    for posting in latest_clicks(index, ALL_ITEMS, TRENDING_EVENTS, time):
        number = index.postings[posting]
        if not index.is_return[number] and (learnt_too or number >= index.learnt):
            event = index.events[number]
            row = row_of(tally, event.item)
            tally.sums[row, Signal.TRENDING] += weight
            tally.sums[row, Signal.TRENDING_MOVES] += weight * (event.previous != NO_EVENT)
        weight *= TREND_FADING


@inner
def add_observed_moves(tally: Tally, index: EventIndex, current: int, time: int) -> None:
    """Each item's share of the moves from the current item."""
    recently = time_of_latest(index, RECENT_EVENTS, time)
    moves = recent_moves = 0
    for posting in latest_clicks(index, current, OBSERVED_CLICKS, time):
        event = index.postings[posting]
        if event < index.learnt:
            continue
        following = index.events[event].next
        if following != NO_EVENT and is_before(index, following, time):
            row = row_of(tally, index.events[following].item)
            is_recent = index.posting_times[posting] >= recently
            tally.sums[row, Signal.OBSERVED_NEXT] += 1
            tally.sums[row, Signal.RECENT_NEXT] += is_recent
            moves, recent_moves = moves + 1, recent_moves + is_recent
    for row in range(tally.size[0] if moves else 0):
        tally.sums[row, Signal.OBSERVED_NEXT] /= moves + PRIOR_MOVES
        tally.sums[row, Signal.RECENT_NEXT] /= recent_moves + PRIOR_MOVES


@inner
def complete_signals(
    tally: Tally, index: EventIndex, candidates: np.ndarray, history: np.ndarray, time: int
) -> None:
    """The second hop reads the clicks around the bridges: the items nearest to the prefix's."""
    for item in candidates:
        start, stop = clicks_before(index, item, time)
        tally.sums[row_of(tally, item), Signal.CO_VISITS_IF_RARE] /= math.sqrt(max(stop - start, 1))
    for bridge in strongest(tally, Signal.NEAR_ANY_ITEM.value, np.int64(BRIDGES)):
        item, weight = np.int64(tally.keys[bridge]), float(tally.sums[bridge, Signal.NEAR_ANY_ITEM])
        _add_near(
            tally, np.int64(Signal.TWO_HOPS), index, item, np.int64(BRIDGE_CLICKS), weight, time
        )
    for back in range(min(len(history), HISTORY_ITEMS)):
        if history[back] >= 0:
            signal, clicks = np.int64(Signal.NEAR_HISTORY), np.int64(HISTORY_CLICKS)
            _add_near(tally, signal, index, history[back], clicks, 0.8**back, time)


@inner
def _add_near(
    tally: Tally, signal: int, index: EventIndex, item: int, clicks: int, weight: float, time: int
) -> None:
    """Share the weight among the items around this one's latest clicks. It adds no rows."""
    matches, items = (
        latest_clicks(index, item, clicks, time),
        np.empty(2 * BRIDGE_REACH + 1, np.int32),
    )
    weight /= len(matches) + 2
    for posting in matches:
        start, stop = around(index, index.postings[posting], BRIDGE_REACH, time, items)
        for place in range(start, stop):
            row = tally.rows[slot_of(tally, items[place])]
            if row >= 0 and place != BRIDGE_REACH:
                tally.sums[row, signal] += weight / abs(place - BRIDGE_REACH)
