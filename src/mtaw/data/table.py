"""A lazy table: a SELECT, in the SQL that DuckDB and Spark share."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import duckdb

from mtaw.data.engines import engine


@dataclass(frozen=True)
class Table:
    """In an f-string it is a subquery, so tables compose as plain SQL.

    >>> numbers = Table("SELECT 1 AS n UNION ALL SELECT 2")
    >>> Table(f"SELECT sum(n) FROM {numbers}").first_row()
    (3,)
    """

    sql: str
    scratch_file: Path | None = None  # a file that already has the rows; `save` moves it

    @classmethod
    def read(cls, path: Path) -> Self:
        """A Parquet file, or a folder of them."""
        return cls(f"SELECT * FROM {engine.parquet_source(path)}")

    @classmethod
    def from_scratch(cls, path: Path) -> Self:
        return cls(cls.read(path).sql, scratch_file=path)

    def __str__(self) -> str:
        return f"({self.sql})"

    def __len__(self) -> int:
        return Table(f"SELECT count(*) FROM {self}").first_row()[0]

    @property
    def columns(self) -> list[str]:
        return self.local().columns

    def where(self, condition: str) -> "Table":
        return Table(f"SELECT * FROM {self} WHERE {condition}")

    def rows(self) -> list[tuple[Any, ...]]:
        return engine.current().rows(self.sql)

    def first_row(self) -> tuple[Any, ...]:
        return self.rows()[0]

    def materialize(self) -> "Table":
        """Compute the table once and store it on disk, for several later queries to read."""
        path = engine.scratch_path(".parquet")
        engine.current().write(self.sql, path)
        return Table.read(path)

    def save(self, path: Path) -> None:
        if self.scratch_file:
            shutil.move(self.scratch_file, path)
        else:
            engine.current().write(self.sql, path)

    def local(self) -> duckdb.DuckDBPyRelation:
        """As a DuckDB relation in this process, whatever the engine."""
        return engine.local_connection().sql(self.sql)
