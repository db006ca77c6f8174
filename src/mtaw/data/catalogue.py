"""A shop's product table, once it has been read and typed."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# A category or text is a string, a path or tags are a list of strings, and a number is a float64.
Kind = Literal["category", "path", "tags", "number", "text"]

ITEM, IN_STOCK = "item", "in_stock"
PATH_SEPARATORS = (">", "»", "::", "|", "/", "\\", ".")  # in order of preference
# Patterns for the names of columns.
TITLE = r"^(properties\.)?((item|product|article|display)[\W_]?)?(title|name)$|^(item_2|product)$"
DESCRIPTION = "desc|body|html|summary|detail|feature|content|text|beschreibung"


@dataclass(frozen=True)
class Catalogue:
    """A row for each product, sorted by `item`. A missing value is null.

    A model learns from the columns in `kinds`. Any others, such as `in_stock`, only filter.
    """

    table: pa.Table = field(default_factory=lambda: pa.table({ITEM: pa.array([], pa.string())}))
    kinds: dict[str, Kind] = field(default_factory=dict)
    from_log: bool = False  # gathered from the log's own rows, so it says nothing of availability
    id_column: str | None = None  # what the user's table calls `item`

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def item_ids(self) -> list[str]:
        return self.table[ITEM].to_pylist()

    @property
    def title_column(self) -> str | None:
        """The column to show as a product's title."""
        texts = [column.name for column in self.table.schema if column.type == pa.string()]
        titles = [name for name in texts if re.search(TITLE, name, re.IGNORECASE)]
        others = [name for name, kind in self.kinds.items() if kind == "text"]
        others.sort(key=lambda name: bool(re.search(DESCRIPTION, name, re.IGNORECASE)))
        return next((n for n in titles + others if self.table[n].null_count < len(self)), None)

    def rows_of(self, items: list[str]) -> np.ndarray:
        """-1 for an item that it lacks."""
        listed = self.table[ITEM].combine_chunks()
        return pc.index_in(pa.array(items, listed.type), listed).fill_null(-1).to_numpy()

    def in_stock(self) -> np.ndarray:
        if IN_STOCK not in self.table.column_names:
            return np.ones(len(self), dtype=bool)
        return self.table[IN_STOCK].fill_null(True).to_numpy()

    def with_items(self, items: set[str]) -> Self:
        """With a row of missing values for each of these that it lacks."""
        new = pa.table({ITEM: pa.array(items.difference(self.item_ids), self.table[ITEM].type)})
        table = pa.concat_tables([self.table, new], promote_options="default")
        return replace(self, table=table.sort_by(ITEM))

    def save(self, path: Path) -> None:
        saved = ("kinds", "from_log", "id_column")
        description = json.dumps({key: getattr(self, key) for key in saved})
        table = self.table.replace_schema_metadata({"mtaw": description})
        pq.write_table(table, path, compression="zstd")

    @classmethod
    def load(cls, path: Path) -> Self:
        table = pq.ParquetFile(path).read()
        return cls(table.combine_chunks(), **json.loads(table.schema.metadata[b"mtaw"]))
