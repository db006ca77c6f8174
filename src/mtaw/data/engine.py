"""Lazy tables on embedded DuckDB, which spills to disk when memory runs out."""

import threading
import uuid
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import duckdb
import pyarrow as pa

Table: TypeAlias = duckdb.DuckDBPyRelation


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="mtaw-")


def scratch_path(suffix: str) -> Path:
    """A new file's path, in a folder that is deleted when the process ends."""
    return Path(_scratch().name) / f"{uuid.uuid4().hex}{suffix}"


def connection() -> duckdb.DuckDBPyConnection:
    """This thread's own, because DuckDB refuses two calls at once on one connection."""
    return _connect(threading.get_ident())


@cache
def _connect(thread: int) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"temp_directory": str(scratch_path(f"-spill-{thread}"))})
    database.execute("SET TimeZone = 'UTC'")
    return database


def query(select: str, **tables: Table) -> Table:
    """The result of a SELECT in which each keyword names a table."""
    named = ", ".join(f"{name} AS ({table.sql_query()})" for name, table in tables.items())
    return connection().sql(f"WITH {named} {select}" if tables else select)


def first_row(select: str, **tables: Table) -> tuple[Any, ...]:
    return query(select, **tables).limit(1).fetchall()[0]


def literal(text: str) -> str:
    """`text` as an SQL constant, whatever it holds."""
    return str(duckdb.ConstantExpression(text))


def read_table(path: Path) -> Table:
    return query(f"FROM read_parquet({literal(str(path))}, hive_partitioning = false)")


def materialize(table: Table | pa.Table | pa.RecordBatchReader) -> Table:
    """Compute a table once, on disk, for several later queries to read."""
    path = scratch_path(".parquet")
    source = table if isinstance(table, Table) else connection().from_arrow(table)
    source.write_parquet(str(path))
    return read_table(path)
