"""What past sessions, and the prefix itself, say of each candidate for the next click.

Only an item's latest clicks are read, and a few clicks around each, so the work for a prefix has a
bound that holds for any log and any catalogue.

Shapes: K candidates, N items, S past sessions, C clicks in all of them.
"""

from typing import NamedTuple

import numpy as np

from mtaw.models.forecast import Question, may_list
from mtaw.models.loops import compiled, holds, inlined
from mtaw.models.top import NO_ITEM

LATEST_CLICKS = 200  # of each item of the prefix
REACH = 20  # clicks to either side of one of those
NEIGHBOURS = 100
BRIDGES, BRIDGE_CLICKS, BRIDGE_REACH = 30, 20, 4  # the same, for the second hop
UNIT = 0.003  # less evidence than this is as good as none

# The columns of the evidence. These are about the prefix's last click:
NEXT, PREVIOUS, AFTER, BEFORE, AFTER_THE_SAME_PAIR = range(5)
# These about all its clicks, of which the later count more:
AFTER_ANY, NEAR_ANY, SHARED, SHARED_IF_RARE, TWO_HOPS = range(5, 10)
# And these about the past sessions that are most like it:
LIKE_THE_WHOLE, VERY_ALIKE, LATELY_ALIKE, MOST_ALIKE, NEAR_IN_ALIKE = range(10, 15)
SIGNALS = PROPOSAL = 15  # one more column says how strongly an item is proposed
OF_THE_PREFIX = 11  # see `_describe_by_prefix`
FEATURES = 2 * SIGNALS + OF_THE_PREFIX


class Past(NamedTuple):
    items: np.ndarray  # [C]: all clicks, session after session, oldest first
    sessions: np.ndarray  # [C]
    session_starts: np.ndarray  # [S + 1]
    places: np.ndarray  # [C]: where the clicks on each item are, item after item
    item_starts: np.ndarray  # [N + 1], into `places`
    rarity: np.ndarray  # [N]: inverse session frequency


class Tally(NamedTuple):
    """A row of sums for each key met so far: a hash table, several times as fast as Numba's."""

    rows: np.ndarray  # by a key's hash; -1 where free
    keys: np.ndarray  # by row
    sums: np.ndarray  # [rows, columns]
    size: np.ndarray  # [1]


@compiled
def shortlist(
    past: Past,
    question: Question,
    row: int,
    favourites: np.ndarray,  # the network's, best first
    proposals: int,  # how many of them may give way to the past sessions' own
    candidates: np.ndarray,  # [K]
    features: np.ndarray,  # [K, FEATURES]
) -> None:
    """Fills in the candidates for one row of the question, and their features."""
    prefix = question.clicks[row, : question.lengths[row]]
    tally = _gather(past, prefix)
    count = _propose(tally, question, row, candidates[:proposals])
    for item in favourites:
        if item != NO_ITEM and count < len(candidates) and not holds(candidates[:proposals], item):
            candidates[count] = item
            count += 1
    _describe(tally, prefix, candidates[:count], features)


@compiled
def _gather(past: Past, prefix: np.ndarray) -> Tally:
    matches = 0
    for item in prefix:
        matches += len(_latest_clicks(past, item, LATEST_CLICKS))
    most = matches * (2 * REACH + 1) + BRIDGES * BRIDGE_CLICKS * 2 * BRIDGE_REACH
    tally = _new_tally(min(most, len(past.rarity)), SIGNALS + 1)
    _add_transitions(tally, past, prefix)
    _add_neighbours(tally, past, prefix, matches)
    _add_second_hop(tally, past)
    return tally


@compiled
def _add_transitions(tally: Tally, past: Past, prefix: np.ndarray) -> None:
    """The clicks around past clicks on the prefix's items."""
    evidence = tally.sums
    for back in _latest_of_each_item(prefix):
        matches = _latest_clicks(past, prefix[-1 - back], LATEST_CLICKS)
        weight, share, session = 1 / (1 + back), 1 / (len(matches) + 2), -1
        for match in matches:
            is_new_session, session = past.sessions[match] != session, past.sessions[match]
            start, stop = _around(past, match, REACH)
            same_pair = len(prefix) > 1 and match > start and past.items[match - 1] == prefix[-2]
            for place in range(start, stop):
                if place == match:
                    continue
                item, distance = past.items[place], place - match
                row, nearness = _row_of(tally, item), share / abs(distance)
                evidence[row, NEAR_ANY] += weight * nearness
                if is_new_session:
                    clicks = past.item_starts[item + 1] - past.item_starts[item]
                    evidence[row, SHARED] += np.sqrt(weight)
                    evidence[row, SHARED_IF_RARE] += (
                        weight * np.sqrt(share / clicks) / (stop - start)
                    )
                if back == 0:
                    evidence[row, AFTER if distance > 0 else BEFORE] += nearness
                    evidence[row, NEXT] += share * (distance == 1)
                    evidence[row, PREVIOUS] += share * (distance == -1)
                    evidence[row, AFTER_THE_SAME_PAIR] += same_pair and distance == 1
                elif distance > 0:
                    evidence[row, AFTER_ANY] += weight * nearness


@compiled
def _add_neighbours(tally: Tally, past: Past, prefix: np.ndarray, most: int) -> None:
    """The items of the past sessions that share most with the prefix."""
    sessions, whole, recent = _new_tally(most, 2), 0, 1
    anchors = np.empty(most, np.int64)  # a session's click on the latest item that it shares
    for back in _latest_of_each_item(prefix):
        item, session = prefix[-1 - back], -1
        for match in _latest_clicks(past, item, LATEST_CLICKS):
            if past.sessions[match] == session:
                continue
            session = past.sessions[match]
            row = _row_of(sessions, session)
            if not sessions.sums[row, whole]:
                anchors[row] = match
            start, stop = _around(past, match, REACH)
            overlap = past.rarity[item] / np.sqrt(stop - start)
            sessions.sums[row, whole] += overlap
            sessions.sums[row, recent] += overlap * 0.8**back

    evidence = tally.sums
    for neighbour in _strongest(sessions, recent, NEIGHBOURS):
        anchor, likeness = int(anchors[neighbour]), sessions.sums[neighbour, recent]
        freshness = np.exp(-10 * (1 - anchor / len(past.items)))
        start, stop = _around(past, anchor, REACH)
        for place in range(start, stop):
            row = _row_of(tally, past.items[place])
            if place != anchor:
                steps = place - anchor if place > anchor else 2 * (anchor - place)
                evidence[row, NEAR_IN_ALIKE] += likeness**2 / steps
            if not holds(past.items[start:place], past.items[place]):
                evidence[row, LIKE_THE_WHOLE] += sessions.sums[neighbour, whole] ** 2
                evidence[row, VERY_ALIKE] += likeness**4
                evidence[row, LATELY_ALIKE] += likeness**2 * freshness
                evidence[row, MOST_ALIKE] = max(evidence[row, MOST_ALIKE], likeness)


@compiled
def _add_second_hop(tally: Tally, past: Past) -> None:
    """The clicks around the items that are nearest to the prefix's."""
    evidence = tally.sums
    for bridge in _strongest(tally, NEAR_ANY, BRIDGES):
        matches = _latest_clicks(past, tally.keys[bridge], BRIDGE_CLICKS)
        weight = evidence[bridge, NEAR_ANY] / (len(matches) + 2)
        for match in matches:
            start, stop = _around(past, match, BRIDGE_REACH)
            for place in range(start, stop):
                if place != match:
                    row = _row_of(tally, past.items[place])
                    evidence[row, TWO_HOPS] += weight / abs(place - match)


@compiled
def _propose(tally: Tally, question: Question, asked: int, proposals: np.ndarray) -> int:
    """Fills in the new items that stand out in similar sessions, and says how many there are."""
    prefix = question.clicks[asked, : question.lengths[asked]]
    for row in range(tally.size[0]):
        item, strength = tally.keys[row], tally.sums[row, NEAR_IN_ALIKE]
        if strength and not holds(prefix, item) and may_list(question, asked, item):
            tally.sums[row, PROPOSAL] = strength
    rows = _strongest(tally, PROPOSAL, len(proposals))
    for place, row in enumerate(rows):
        proposals[place] = tally.keys[row]
    return len(rows)


@compiled
def _describe(
    tally: Tally, prefix: np.ndarray, candidates: np.ndarray, features: np.ndarray
) -> None:
    """Each signal by its size, and by its share among the candidates that are new."""
    signals = np.zeros((len(candidates), SIGNALS), np.float32)
    totals = np.zeros(SIGNALS, np.float32)
    for column, item in enumerate(candidates):
        slot = _slot_of(tally, item)
        row = tally.rows[slot]
        if row >= 0:
            is_new = not holds(prefix, item)
            for signal in range(SIGNALS):
                signals[column, signal] = tally.sums[row, signal] / UNIT
                totals[signal] += is_new * signals[column, signal]
    for column in range(len(candidates)):
        for signal in range(SIGNALS):
            size = signals[column, signal]
            if size:
                features[column, signal] = np.log1p(size)
                features[column, SIGNALS + signal] = np.sqrt(size / (size + totals[signal] + 1))
    _describe_by_prefix(prefix, candidates, features[:, 2 * SIGNALS :])


@compiled
def _describe_by_prefix(prefix: np.ndarray, candidates: np.ndarray, features: np.ndarray) -> None:
    length, last = len(prefix), prefix[-1]
    reloads = returns = last_clicks = 0.0
    for place, item in enumerate(prefix):
        reloads += place > 0 and item == prefix[place - 1]
        returns = 0.7 * returns + holds(prefix[:place], item)
        last_clicks += item == last
    variety = len(_latest_of_each_item(prefix)) / length
    for column, item in enumerate(candidates):
        clicks = nearness = faded_clicks = after_last = before_last = same_pair = 0.0
        for place in range(length):
            if prefix[place] == item:
                clicks += 1
                nearness = 1 / (length - place)
                faded_clicks += 0.8 ** (length - 1 - place)
                before_last += place < length - 1 and prefix[place + 1] == last
                if place > 0 and prefix[place - 1] == last:
                    after_last += 1
                    same_pair += place > 1 and prefix[place - 2] == prefix[-2]
        of_item = clicks, nearness, faded_clicks, after_last, before_last, same_pair
        of_prefix = float(length), variety, last_clicks, returns, reloads / length
        for number, value in enumerate(of_item + of_prefix):
            features[column, number] = np.log1p(np.float32(value)) if value else 0


@compiled
def _latest_of_each_item(prefix: np.ndarray) -> list[int]:
    """How far back the latest click on each of its items is."""
    end = len(prefix)
    return [back for back in range(end) if not holds(prefix[end - back :], prefix[end - 1 - back])]


@compiled
def _latest_clicks(past: Past, item: int, count: int) -> np.ndarray:
    """Their places, latest first."""
    start, stop = past.item_starts[item], past.item_starts[item + 1]
    return past.places[max(start, stop - count) : stop][::-1]


@inlined
def _around(past: Past, place: int, reach: int) -> tuple[int, int]:
    session = past.sessions[place]
    start, stop = past.session_starts[session], past.session_starts[session + 1]
    return max(start, place - reach), min(stop, place + reach + 1)


@compiled
def _new_tally(most: int, columns: int) -> Tally:
    rows = np.full(1 << int(np.log2(most + 1) + 2), -1, np.int32)
    sums = np.empty((most, columns), np.float32)
    return Tally(rows, np.empty(most, np.int64), sums, np.zeros(1, np.int64))


@inlined
def _slot_of(tally: Tally, key: int) -> int:
    mask = len(tally.rows) - 1
    slot = (key * 2654435761 >> 8) & mask
    while tally.rows[slot] >= 0 and tally.keys[tally.rows[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@inlined
def _row_of(tally: Tally, key: int) -> int:
    slot = _slot_of(tally, key)
    if tally.rows[slot] < 0:
        row = tally.rows[slot] = tally.size[0]
        tally.size[0] += 1
        tally.keys[row] = key
        for column in range(tally.sums.shape[1]):
            tally.sums[row, column] = 0
    return tally.rows[slot]


@compiled
def _strongest(tally: Tally, column: int, count: int) -> np.ndarray:
    """The rows with the highest sums above 0, in order. Of equal ones, the first met wins."""
    best, size = np.empty(count + 1, np.int64), 0
    for row in range(tally.size[0]):
        if tally.sums[row, column] > 0:
            place = size
            while place and tally.sums[best[place - 1], column] < tally.sums[row, column]:
                best[place] = best[place - 1]
                place -= 1
            best[place], size = row, min(count, size + 1)
    return best[:size]
