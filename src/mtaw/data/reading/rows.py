"""The batches of rows that the reader of every format produces."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mtaw.data.reading.columns import Roles

ROWS_PER_BATCH = 100_000
BYTES_PER_BATCH = 2**24
MALFORMED = "lines that do not fit the format"
CUT_OFF = "a cut-off last line"


class BadRow(NamedTuple):
    line: int
    reason: str
    text: str


@dataclass
class Rows:
    """A batch of a file's rows, in file order, with nothing converted yet."""

    file: str
    fields: pa.Table  # it may lack a role's column, if no row here has a value for it
    roles: Roles
    lines: np.ndarray  # where each row starts, counted from 1
    broken: list[BadRow] = field(default_factory=list)  # lines that gave no row
    note: str | None = None


def text_table(names: list[str], rows: list[list[str | None]]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [[]] * len(names)
    return pa.table([pa.array(column, pa.string()) for column in columns], names)


def bytes_of(texts: pa.Array) -> np.ndarray:
    """The raw bytes of a text array. One scan of them often avoids a slow check of each value."""
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)
