"""A Parquet file as a lazy DuckDB table."""

import json
from pathlib import Path

from kedro_datasets._typing import TablePreview

from mtaw.data.engine import Table, read_table
from mtaw.datasets.run import RunDataset


class TableDataset(RunDataset):
    def read(self, path: Path) -> Table:
        return read_table(path)

    def write(self, path: Path, data: Table) -> None:
        data.write_parquet(str(path))

    def preview(self, nrows: int = 20) -> TablePreview:
        rows = self.load().limit(nrows).select("COLUMNS(*)::VARCHAR").df()
        return TablePreview(json.loads(rows.to_json(orient="split")))
