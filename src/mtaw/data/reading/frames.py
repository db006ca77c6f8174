"""A table that is in memory, or that a Kedro dataset has loaded, as files for the reader."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.errors import UserError


def log_location(log: Any, folder: Path, what: str = "log") -> str:
    """A path stays as it is. Tables are written as Parquet into `folder`, which is made."""
    if isinstance(log, str | PathLike):
        return fspath(log)
    folder.mkdir(parents=True)
    # A partitioned dataset gives functions by name, and a query with `chunksize` an iterator.
    is_partitioned = isinstance(log, Mapping) and all(map(callable, log.values()))
    parts = (load() for load in log.values()) if is_partitioned else log
    rows = 0
    for number, part in enumerate(parts if isinstance(parts, Iterator) else [parts], start=1):
        table = _as_arrow(part, what)
        if repeated := [name for name, count in Counter(table.column_names).items() if count > 1]:
            raise UserError(f"The table has several columns named {repeated[0]!r}.")
        pq.write_table(table, folder / f"your-table-part-{number}.parquet")
        rows += len(table)
    if not rows:
        raise UserError(f"The table that holds the {what} has no rows.")
    return str(folder)


def _as_arrow(table: Any, what: str) -> pa.Table:
    library = type(table).__module__.split(".")[0]
    if library == "pandas" and table.ndim == 2:
        return _from_pandas(table)
    for lazy, method in [("polars", "collect"), ("ibis", "to_pyarrow"), ("pyspark", "toArrow")]:
        if library == lazy and hasattr(table, method):
            table = getattr(table, method)()
    if not hasattr(table, "__arrow_c_stream__") or len(getattr(table, "shape", (0, 0))) != 2:
        raise UserError(
            f"A {what} must be a path, or a table of pandas, Polars or Arrow, "
            f"but this is of the type {type(table).__name__}."
        )
    return pa.table(table)


def _from_pandas(frame: Any) -> pa.Table:
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    return pa.table([_column(values) for _, values in frame.items()], list(map(str, frame.columns)))


def _column(values: Any) -> pa.Array:
    """Values that Arrow has no plain type for, such as UUIDs or numbers among text, become text."""
    with suppress(pa.ArrowException, OverflowError):
        if not isinstance((column := pa.array(values)).type, pa.BaseExtensionType):
            return column
    return pa.array(list(map(str, values)), mask=values.isna().to_numpy())
