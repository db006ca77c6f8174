"""The engine that computes the tables: embedded DuckDB, unless a run chooses Spark."""

import glob
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeVar

import duckdb

from mtaw.data.config import EngineConfig
from mtaw.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

MEGABYTES_PER_THREAD = 200
MEGABYTES_PER_MILLION_ROWS = 25


class Engine(Protocol):
    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...

    def write(self, sql: str, path: Path) -> None:
        """Write the result as one Parquet file or a folder of them, in no particular order."""

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]: ...

    def make_room(self, rows: int) -> None:
        """Size the memory limit for a stage that is about to process this many rows."""

    def close(self) -> None: ...


class DuckDBEngine:
    """Runs within a memory limit, and spills to disk what does not fit."""

    def __init__(self, config: EngineConfig, scratch: Path) -> None:
        self._database = duckdb.connect(
            config={"temp_directory": str(scratch / "spill"), "preserve_insertion_order": False}
        )
        if config.threads:
            self._database.execute(f"SET threads = {config.threads}")
        self._given_megabytes = config.memory_mb
        # DuckDB's default limit is most of the machine's memory, so half of it is our ceiling.
        ((self._threads, self._most_megabytes),) = self._database.sql(
            """SELECT current_setting('threads'),
                      parse_formatted_bytes(current_setting('memory_limit')) // 2000000"""
        ).fetchall()
        self.make_room(0)

    def make_room(self, rows: int) -> None:
        ample = max(
            MEGABYTES_PER_THREAD * max(2, self._threads), MEGABYTES_PER_MILLION_ROWS * rows // 10**6
        )
        self._megabytes = self._given_megabytes or min(ample, self._most_megabytes)
        self.rows(f"SET memory_limit = '{self._megabytes}MB'")

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        try:
            # A cursor for each call, so threads do not collide. The query gets a thread of its own,
            # as DuckDB may not notice Ctrl-C until it ends.
            with self._database.cursor() as cursor, ThreadPoolExecutor(1) as thread:
                try:
                    return thread.submit(lambda: cursor.execute(sql).fetchall()).result()
                except KeyboardInterrupt:
                    cursor.interrupt()
                    raise
        except duckdb.OutOfMemoryException as error:
            raise UserError(
                f"DuckDB ran out of its {self._megabytes:,} MB of memory, or of disk space. "
                f"Raise engine.memory_mb, or free some space. {str(error).splitlines()[0]}"
            ) from error

    def write(self, sql: str, path: Path) -> None:
        # Dictionary encoding is off: most columns are ids, so it is slow and saves little space.
        options = "FORMAT parquet, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0"
        self.rows(f"COPY ({sql}) TO {literal(str(path))} ({options})")

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return [function(item) for item in items]

    def close(self) -> None:
        self._database.close()


_chosen: list[tuple[Engine, Path]] = []


@contextmanager
def running_on(config: EngineConfig, scratch: Path) -> Iterator[None]:
    """Use this engine within the block. The folder `scratch` is emptied before and after."""
    shutil.rmtree(scratch, ignore_errors=True)  # a killed run may have left files
    engine: Engine
    if config.name == "spark":
        from mtaw.data.engines.spark import SparkEngine

        engine = SparkEngine(config)
    else:
        engine = DuckDBEngine(config, scratch)
    scratch.mkdir(parents=True)
    _chosen.append((engine, scratch))
    try:
        yield
    finally:
        _chosen.remove((engine, scratch))
        engine.close()
        shutil.rmtree(scratch, ignore_errors=True)


def current() -> Engine:
    return _chosen[-1][0] if _chosen else _default_engine()


def scratch_path(suffix: str) -> Path:
    """A new path, in a folder that is deleted when the run or the process ends."""
    folder = _chosen[-1][1] if _chosen else Path(_default_scratch().name)
    return folder / f"{uuid.uuid4().hex}{suffix}"


@cache
def _default_scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="mtaw-")


@cache
def _default_engine() -> Engine:
    return DuckDBEngine(EngineConfig(), Path(_default_scratch().name))


_thread_local = threading.local()


def local_connection() -> duckdb.DuckDBPyConnection:
    """This thread's own DuckDB connection. It cannot spill, so results must fit in memory."""
    if not hasattr(_thread_local, "connection"):
        _thread_local.connection = duckdb.connect(config={"temp_directory": ""})
        _thread_local.connection.execute("SET TimeZone = 'UTC'")
    return _thread_local.connection


def streamed(sql: str) -> Iterator[tuple[Any, ...]]:
    """Yield the query's rows in order, in bounded memory: large sorts spill to disk."""
    config = {
        "temp_directory": str(scratch_path(".spill")),
        "memory_limit": "600MB",
        "threads": "2",
    }
    with duckdb.connect(config=dict(config)) as database:
        database.execute(sql)
        while rows := database.fetchmany(10_000):
            yield from rows


def literal(text: str) -> str:
    """Quote `text` as a DuckDB string literal."""
    return "'" + text.replace("'", "''") + "'"


def parquet_source(path: Path) -> str:
    """SQL that reads Parquet. This syntax is DuckDB's own, so the Spark engine rewrites it."""
    pattern = glob.escape(str(path.absolute())) + ("/*.parquet" if path.is_dir() else "")
    return f"read_parquet({literal(pattern)}, hive_partitioning = false)"
