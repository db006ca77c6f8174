"""DuckDB's functions, applied to a batch of Arrow columns."""

import threading

import duckdb
import pyarrow as pa

_of_this_thread = threading.local()


def evaluate(expression: str, columns: dict[str, pa.Array | pa.ChunkedArray]) -> pa.Array:
    """
    >>> evaluate("2 * n", {"n": pa.array([1, 2])}).to_pylist()
    [2, 4]
    """
    if not hasattr(_of_this_thread, "database"):
        # One thread, as the batches themselves run in parallel.
        _of_this_thread.database = duckdb.connect(config={"threads": 1})
        _of_this_thread.database.execute("SET TimeZone = 'UTC'")
    batch = _of_this_thread.database.from_arrow(pa.table(columns).__arrow_c_stream__())
    return batch.select(expression).to_arrow_table().column(0).combine_chunks()
