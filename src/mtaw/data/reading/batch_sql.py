"""DuckDB's functions, applied to a batch of Arrow columns."""

import threading

import duckdb
import pyarrow as pa

_thread_local = threading.local()


def evaluate(expression: str, columns: dict[str, pa.Array | pa.ChunkedArray]) -> pa.Array:
    """
    >>> evaluate("2 * n", {"n": pa.array([1, 2])}).to_pylist()
    [2, 4]
    """
    if not hasattr(_thread_local, "database"):
        # One thread, as the batches themselves run in parallel.
        _thread_local.database = duckdb.connect(config={"threads": 1})
        _thread_local.database.execute("SET TimeZone = 'UTC'")
    batch = _thread_local.database.from_arrow(pa.table(columns).__arrow_c_stream__())
    return batch.select(expression).to_arrow_table().column(0).combine_chunks()
