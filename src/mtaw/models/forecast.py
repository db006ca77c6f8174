"""How the network of `mtaw_plus` scores: a compiled twin of its PyTorch code, which trains it.

One session takes PyTorch some 400 calls, and several times as long as all of this.

Shapes: B prefixes, T clicks, K items in a list, N items, d dimensions.
"""

import heapq
from typing import NamedTuple

import numpy as np

from mtaw.models.loops import (
    Layer,
    add_multiple,
    best_of,
    compiled,
    dot,
    holds,
    inlined,
    linear,
    multiply,
    unit_rows,
    vectorised,
)
from mtaw.models.top import NO_ITEM

TILE = 256  # items
# Reading the table is most of one session's time, so the pass over it reads a copy in int16. That
# moves a logit by about 0.0001. The best items, and some to spare, are then scored in float32, as
# are those that weigh in the softmax's sum.
STEPS = 32767
SPARE_ITEMS = 8
HEAVY_SHARE = 0.01


class Weights(NamedTuple):
    items: np.ndarray  # [N, d]
    tiles: np.ndarray  # [N / TILE, d, TILE]: the same, of length `STEPS`, in int16
    positions: np.ndarray  # [window, d]
    counts_from_last: bool
    by_distance: np.ndarray  # [2, window]
    query: Layer
    feed_forward: tuple[Layer, Layer]
    input_residual: bool
    layer_norm: Layer
    enhances_interests: bool
    scale: float
    repeat_head: tuple[Layer, Layer]
    popularity: np.ndarray  # [N], or empty if there is no repeat head


class Question(NamedTuple):
    clicks: np.ndarray  # [B, T], filled up with anything
    lengths: np.ndarray  # [B]
    allowed: np.ndarray  # [N], or empty for all
    seen: np.ndarray  # [B, any number]: never listed


class Forecast(NamedTuple):
    sessions: np.ndarray  # [B, d]
    totals: np.ndarray  # [B]: the softmax's sums
    repeats: np.ndarray  # [B, T]: the head's weights


@compiled
def forecast(
    weights: Weights, question: Question, k: int
) -> tuple[Forecast, np.ndarray, np.ndarray]:
    """Also gives each prefix's best `k` items, and their log probabilities."""
    count, width = question.clicks.shape
    sessions = np.zeros((count, weights.items.shape[1]), np.float32)
    found_items = k + SPARE_ITEMS
    repeats = np.zeros((count, width), np.float32)
    pool = np.full((count, found_items + width), NO_ITEM)
    for row in range(count):
        prefix = question.clicks[row, : question.lengths[row]]
        session = _encode(weights, prefix)
        add_multiple(sessions[row], np.float32(weights.scale), session)
        if len(weights.popularity):
            _weigh_repeats(weights, prefix, session, repeats[row])
        # The head only adds weight, so the best are among these and the softmax's best.
        for place, item in enumerate(prefix):
            if may_list(question, row, item):
                pool[row, found_items + place] = item
    found = Forecast(sessions, _scan(weights, question, sessions, pool, found_items), repeats)
    items, scores = best_of(pool, log_probabilities(weights, question, found, pool), k)
    return found, items, scores


@inlined
def may_list(question: Question, row: int, item: int) -> bool:
    is_allowed = len(question.allowed) == 0 or question.allowed[item]
    return is_allowed and not holds(question.seen[row], item)


@compiled
def log_probabilities(
    weights: Weights, question: Question, found: Forecast, items: np.ndarray
) -> np.ndarray:
    """[B, K] to [B, K]"""
    result = np.full(items.shape, -np.inf, np.float32)
    for row in range(len(items)):
        units, whole = unit_rows(weights.items, items[row]), 1 + found.repeats[row].sum()
        for column, item in enumerate(items[row]):
            weight = np.exp(dot(units[column], found.sessions[row])) / found.totals[row]
            for place in range(question.lengths[row]):
                weight += (question.clicks[row, place] == item) * found.repeats[row, place]
            if item != NO_ITEM:
                result[row, column] = np.log(weight / whole)
    return result


@compiled
def _encode(weights: Weights, prefix: np.ndarray) -> np.ndarray:
    """`MTAWPlus.session_vectors`, of length 1."""
    last, size, one = len(prefix) - 1, weights.items.shape[1], np.float32(1)
    clicks = np.zeros((len(prefix), size), np.float32)
    for place, item in enumerate(prefix):
        position = last - place if weights.counts_from_last else place
        add_multiple(clicks[place], one, weights.items[item])
        add_multiple(clicks[place], one, weights.positions[position])
    queries, attended = linear(clicks, *weights.query, 0.0), np.zeros_like(clicks)
    for place in range(len(prefix)):
        _attend(queries[place], clicks[: place + 1], weights.by_distance[0], attended[place])
    hidden = linear(attended, *weights.feed_forward[0], 0.0)
    interests = linear(hidden, *weights.feed_forward[1], -np.inf)
    for place in range(len(prefix)):
        add_multiple(interests[place], one, attended[place])
        add_multiple(interests[place], np.float32(weights.input_residual), clicks[place])
        _normalise(interests[place], *weights.layer_norm)
    session = np.zeros((1, size), np.float32)
    visible = interests if weights.enhances_interests else interests[last:]
    _attend(interests[last], visible, weights.by_distance[1], session[0])
    return unit_rows(session, np.zeros(1, np.int64))[0]


@compiled
def _attend(query: np.ndarray, states: np.ndarray, biases: np.ndarray, result: np.ndarray) -> None:
    logits, peak, total = np.empty(len(states)), -np.inf, 0.0
    for place in range(len(states)):
        logits[place] = dot(query, states[place]) / np.sqrt(len(query))
        logits[place] += biases[len(states) - 1 - place]
        peak = max(peak, logits[place])
    for place in range(len(states)):
        logits[place] = np.exp(logits[place] - peak)
        total += logits[place]
    for place in range(len(states)):
        add_multiple(result, np.float32(logits[place] / total), states[place])


@vectorised
def _normalise(vector: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> None:
    """`nn.LayerNorm`, in place."""
    mean = vector.sum() / np.float32(len(vector))
    for place in range(len(vector)):
        vector[place] -= mean
    factor = np.float32(1 / np.sqrt(dot(vector, vector) / len(vector) + 1e-5))
    for place in range(len(vector)):
        vector[place] = vector[place] * factor * gain[place] + bias[place]


@compiled
def _weigh_repeats(
    weights: Weights, prefix: np.ndarray, session: np.ndarray, result: np.ndarray
) -> None:
    """`RepeatHead.forward`, as weights."""
    last, units, distinct = len(prefix) - 1, unit_rows(weights.items, prefix), 0
    counts = np.zeros(len(prefix))
    for place, item in enumerate(prefix):
        for other in prefix:
            counts[place] += other == item
        result[place] = not holds(prefix[place + 1 :], item)
        distinct += int(result[place])
    features = np.empty((len(prefix), 11), np.float32)
    for place, item in enumerate(prefix):
        row = features[place]
        row[0], row[1] = dot(session, units[place]), dot(units[last], units[place])
        row[2], row[3] = np.log(counts[place]), np.log1p(last - place)
        row[4], row[5] = place == last, place == last - 1
        row[6], row[7] = place > 0 and prefix[place - 1] == prefix[last], weights.popularity[item]
        row[8], row[9], row[10] = np.log1p(last), np.log(counts[last]), distinct / len(prefix)
    hidden = linear(features, *weights.repeat_head[0], 0.0)
    outputs = linear(hidden, *weights.repeat_head[1], -np.inf)
    for place in range(len(prefix)):
        result[place] *= np.exp(min(4 * outputs[place, 0] - 2, 60))


@compiled
def _scan(
    weights: Weights, question: Question, sessions: np.ndarray, best: np.ndarray, k: int
) -> np.ndarray:
    """The softmax's sums, and its best items. All the sessions share one pass over the table."""
    totals, logits = np.zeros(len(sessions)), np.empty(TILE, np.float32)
    heaps = [[(np.float32(-np.inf), -NO_ITEM)] * k for _ in range(len(sessions))]
    bars = np.full(len(sessions), -np.inf, np.float32)
    steps = np.zeros_like(sessions)
    add_multiple(steps.reshape(-1), np.float32(1 / STEPS), sessions.reshape(-1))
    for tile in range(len(weights.tiles)):
        size = min(TILE, len(weights.items) - tile * TILE)
        for row in range(len(sessions)):
            multiply(steps[row], weights.tiles[tile], logits)
            bar = min(bars[row], np.float32(np.log(HEAVY_SHARE * totals[row])))
            total, higher = _summarise(logits[:size], bar)
            totals[row] += total
            heavy = np.float32(np.log(HEAVY_SHARE * totals[row]))
            for column in range(size if higher else 0):
                item, logit = tile * TILE + column, logits[column]
                if logit > heavy:
                    vector = weights.items[item]
                    exact = dot(vector, sessions[row]) / max(np.sqrt(dot(vector, vector)), 1e-12)
                    totals[row] += np.exp(exact) - np.exp(logit)
                if logit > bars[row] and may_list(question, row, item):
                    heapq.heapreplace(heaps[row], (logit, -item))
                    bars[row] = heaps[row][0][0]
    for row, heap in enumerate(heaps):
        for place in range(k):
            best[row, k - 1 - place] = -heapq.heappop(heap)[1]
    return totals


@vectorised
def _summarise(logits: np.ndarray, bar: np.float32) -> tuple[np.float32, bool]:
    """The sum of their exponentials, and whether any passes the bar.

    `np.exp` takes one number at a time. For logits within ±40, this is as good to five digits.
    """
    total, higher, one = np.float32(0), False, np.float32(1)
    for column in range(len(logits)):
        small, power = logits[column] * np.float32(1 / 32), one
        for order in range(11, 0, -1):
            power = one + power * small * np.float32(1 / order)
        for _ in range(5):
            power *= power
        total += power
        higher |= logits[column] > bar
    return total, higher
