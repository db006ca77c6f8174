"""The engine that runs the same SQL on Spark."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mtaw.data.config import EngineConfig
from mtaw.data.engines.engine import R, T
from mtaw.errors import UserError
from mtaw.files import digest

_PARQUET_SOURCE = re.compile(r"read_parquet\('((?:[^']|'')*)', hive_partitioning = false\)")

_DEFAULTS: dict[str, Any] = {
    "spark.log.level": "ERROR",
    "spark.ui.enabled": False,  # it would listen on every interface, with no password
    "spark.ui.showConsoleProgress": False,
}


class SparkEngine:
    def __init__(self, config: EngineConfig) -> None:
        try:
            from pyspark.errors import PySparkRuntimeError
            from pyspark.sql import SparkSession
        except ImportError as error:
            raise UserError("Spark is an extra. Install it with: pip install '.[spark]'") from error
        # No table passes through Spark's pandas interface.
        warnings.filterwarnings("ignore", message="PySpark does not yet fully support pandas")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # workers must import mtaw
        self._was_running = SparkSession.getActiveSession() is not None
        builder = SparkSession.builder.appName("mtaw").config(map=_DEFAULTS | config.spark)
        if config.memory_mb:
            builder = builder.config("spark.driver.memory", f"{config.memory_mb}m")
        try:
            self._spark = builder.getOrCreate()
        except PySparkRuntimeError as error:
            raise UserError(f"Spark did not start. It needs Java 17 or newer. {error}") from error
        self._views: set[str] = set()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._frame(sql).collect()]

    def write(self, sql: str, path: Path) -> None:
        self._frame(sql).write.parquet(f"file://{path.absolute()}")

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        tasks = self._spark.sparkContext.parallelize(items, len(items))
        results: list[Any] = tasks.map(partial(_result_or_error, function)).collect()
        for result in results:
            if isinstance(result, UserError):
                raise result
        return results

    def make_room(self, rows: int) -> None:
        """Do nothing, because Spark's memory is fixed when it starts."""

    def close(self) -> None:
        for view in self._views:
            self._spark.catalog.dropTempView(view)
        if not self._was_running:  # a notebook's or a platform's session is not ours to stop
            self._spark.stop()

    def _frame(self, sql: str) -> Any:
        return self._spark.sql(_PARQUET_SOURCE.sub(self._view_of, sql))

    def _view_of(self, source: re.Match[str]) -> str:
        view = f"mtaw_{digest(source[1])[:16]}"
        if view not in self._views:
            # Hadoop understands DuckDB's glob escapes, such as [*], but also needs braces escaped.
            pattern = source[1].replace("''", "'").removesuffix("/*.parquet")
            pattern = re.sub(r"[{}]", r"\\\g<0>", pattern)
            self._spark.read.parquet(f"file://{pattern}").createOrReplaceTempView(view)
            self._views.add(view)
        return view


def _result_or_error(function: Callable[[T], R], item: T) -> R | UserError:
    """Return a UserError instead of raising it: Spark would retry it and print a Java trace."""
    try:
        return function(item)
    except UserError as error:
        return error
