"""Numba's decorators as this package uses them, and what its compiled functions share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from mtaw.files import digest, file_digest

# Numba's cache notices a change in a function's own file, but not in the files that it calls.
_VERSION = digest(sorted(map(file_digest, Path(__file__).parent.rglob("*.py"))))[:12]


def entry_point(function: Callable[..., Any]) -> Any:
    """For a function that Python calls. It is compiled on first use, and cached if it can be."""
    function.__qualname__ += f"_{_VERSION}"
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # no folder is writable
        return njit(nogil=True, error_model="numpy")(function)


# For functions that only compiled code calls. Leaving out their wrappers shortens the compiling.
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inner = njit(error_model="numpy", **_INNER)
# These allocate nothing, so they can skip counting references, which would take most of their time.
_UNCOUNTED: dict[str, Any] = {"_nrt": False}
inlined = njit(error_model="numpy", forceinline=True, **_INNER, **_UNCOUNTED)


@inlined
def holds(items: np.ndarray, item: int) -> bool:
    """As `item in items`, and several times as fast."""
    found = False
    for place in range(len(items)):
        found |= items[place] == item
    return found


class SparseRows(NamedTuple):
    """A sparse matrix, as Numba takes it."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array) -> Self:
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)
