"""A row of sums for each key met so far: a hash table, several times as fast as Numba's dict."""

from typing import NamedTuple

import numpy as np

from mtaw.reranking.compiled import inlined, inner


class Tally(NamedTuple):
    rows: np.ndarray  # by a key's hash; -1 where free
    keys: np.ndarray  # by row
    sums: np.ndarray  # [rows, columns]
    size: np.ndarray  # [1]


@inner
def new_tally(most_keys: int, columns: int) -> Tally:
    slots = 2
    while slots < 2 * most_keys:
        slots *= 2
    rows, size = np.empty(slots, np.int32), np.empty(1, np.int64)
    for slot in range(slots):
        rows[slot] = -1
    size[0] = 0
    return Tally(
        rows, np.empty(most_keys, np.int32), np.empty((most_keys, columns), np.float32), size
    )


@inlined
def slot_of(tally: Tally, key: int) -> int:
    mask = len(tally.rows) - 1
    slot = (key * 2654435761 >> 8) & mask
    while tally.rows[slot] >= 0 and tally.keys[tally.rows[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@inlined
def row_of(tally: Tally, key: int) -> int:
    """A new key gets a row of zeros."""
    slot = slot_of(tally, key)
    if tally.rows[slot] < 0:
        row = tally.rows[slot] = tally.size[0]
        tally.size[0] += 1
        tally.keys[row] = key
        for column in range(tally.sums.shape[1]):
            tally.sums[row, column] = 0
    return tally.rows[slot]


@inner
def strongest(tally: Tally, column: int, count: int) -> np.ndarray:
    """The rows with the highest sums above 0, in order. Of equal ones, the first met wins."""
    best, values, size = np.empty(count + 1, np.int64), np.empty(count + 1, np.float32), 0
    for row in range(tally.size[0]):
        value, place = tally.sums[row, column], size
        if value > 0:
            while place and values[place - 1] < value:
                best[place], values[place] = best[place - 1], values[place - 1]
                place -= 1
            best[place], values[place], size = row, value, min(count, size + 1)
    return best[:size]
