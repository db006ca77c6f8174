"""A Parquet file, or a folder of them, as a lazy table."""

import json
from pathlib import Path
from typing import NewType

from mtaw.data.table import Table
from mtaw.datasets.local import LocalDataset

TablePreview = NewType("TablePreview", dict)  # `kedro viz` picks a view by the name of this type


class TableDataset(LocalDataset):
    own_files = ("part*.parquet", "_SUCCESS", ".*.crc")

    def read(self, path: Path) -> Table:
        return Table.read(path)

    def write(self, path: Path, data: Table) -> None:
        data.save(path)

    def preview(self, nrows: int = 20) -> TablePreview:
        rows = self.load().local().limit(nrows).select("COLUMNS(*)::VARCHAR").df()
        return TablePreview(json.loads(rows.to_json(orient="split")))
