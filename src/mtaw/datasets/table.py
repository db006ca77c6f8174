"""A Parquet file, or a folder of them, as a lazy table."""

import json
from pathlib import Path

from kedro_datasets._typing import TablePreview

from mtaw.data.table import Table
from mtaw.datasets.run import RunDataset


class TableDataset(RunDataset):
    def read(self, path: Path) -> Table:
        return Table.read(path)

    def write(self, path: Path, data: Table) -> None:
        data.save(path)

    def preview(self, nrows: int = 20) -> TablePreview:
        rows = self.load().local().limit(nrows).select("COLUMNS(*)::VARCHAR").df()
        return TablePreview(json.loads(rows.to_json(orient="split")))
