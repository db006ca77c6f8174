"""Small compiled loops, for where a PyTorch call would cost more than its work.

Numba keeps what it compiles, but notices a change only in a function's own file, not in those that
it calls. So each function's cached name carries a digest of all the files with compiled code.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from torch import Tensor, nn

from mtaw.files import digest, file_digest
from mtaw.models.top import NO_ITEM

_SOURCES = ("loops", "forecast", "evidence", "candidates", "past_sessions", "top")
_VERSION = digest([file_digest(Path(__file__).with_stem(name)) for name in _SOURCES])[:12]


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compile_and_cache(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_VERSION}"
        return njit(cache=True, error_model="numpy", **options)(function)

    return compile_and_cache


compiled = _compiler(nogil=True)
inlined = _compiler(forceinline=True)
# These may add in any order, but in the same one for every session.
vectorised = _compiler(nogil=True, fastmath={"reassoc", "contract"})

Layer = tuple[np.ndarray, np.ndarray]  # a transposed weight, and a bias


def as_array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().contiguous().numpy()


def as_layer(module: nn.Module) -> Layer:
    return as_array(module.get_parameter("weight").t()), as_array(module.get_parameter("bias"))


@vectorised
def dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


@vectorised
def add_multiple(total: np.ndarray, factor: np.float32, vector: np.ndarray) -> None:
    for place in range(len(total)):
        total[place] += factor * vector[place]


@compiled
def unit_rows(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those rows, each scaled to length 1."""
    units = np.zeros((len(rows), table.shape[1]), np.float32)
    for place, row in enumerate(rows):
        length = max(np.sqrt(dot(table[row], table[row])), 1e-12)
        add_multiple(units[place], np.float32(1 / length), table[row])
    return units


@vectorised
def linear(rows: np.ndarray, weight: np.ndarray, bias: np.ndarray, least: float) -> np.ndarray:
    """`nn.Linear`, with results below `least` raised to it: 0 makes a ReLU."""
    result = np.empty((len(rows), len(bias)), np.float32)
    for row in range(len(rows)):
        multiply(rows[row], weight, result[row])
        for column in range(len(bias)):
            result[row, column] = max(result[row, column] + bias[column], np.float32(least))
    return result


@vectorised
def multiply(vector: np.ndarray, matrix: np.ndarray, result: np.ndarray) -> None:
    """`vector @ matrix`, four rows at a time, which spares most of the writing."""
    whole = len(vector) // 4 * 4
    for column in range(len(result)):
        result[column] = 0
    for at in range(0, whole, 4):
        a, b, c, d = vector[at], vector[at + 1], vector[at + 2], vector[at + 3]
        for column in range(len(result)):
            result[column] += (
                a * matrix[at, column]
                + b * matrix[at + 1, column]
                + c * matrix[at + 2, column]
                + d * matrix[at + 3, column]
            )
    for at in range(whole, len(vector)):
        for column in range(len(result)):
            result[column] += vector[at] * matrix[at, column]


@compiled
def _insert(items: np.ndarray, scores: np.ndarray, item: int, score: np.float32) -> None:
    """Into a list that is best first, if it is good enough. Of equal scores the lower item wins."""
    place = len(items)
    while place and (
        scores[place - 1] < score or (scores[place - 1] == score and items[place - 1] > item)
    ):
        if place < len(items):
            items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    if place < len(items):
        items[place], scores[place] = item, score


@compiled
def best_of(items: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best `k` of items in any order. A repeated item counts as it first stands.

    >>> best_of(np.array([[7, 3, 7, 5]]), np.array([[1, 1, 9, 2]], np.float32), 4)[0].tolist()
    [[5, 3, 7, -1]]
    """
    best = np.full((len(items), k), NO_ITEM)
    of_best = np.full((len(items), k), -np.inf, np.float32)
    for row in range(len(items)):
        for place, item in enumerate(items[row]):
            if item != NO_ITEM and not holds(items[row, :place], item):
                _insert(best[row], of_best[row], item, scores[row, place])
    return best, of_best


@inlined
def holds(items: np.ndarray, item: int) -> bool:
    """As `item in items`, and several times as fast."""
    found = False
    for place in range(len(items)):
        found |= items[place] == item
    return found
