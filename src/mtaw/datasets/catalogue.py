"""The typed product table, as one Parquet file."""

from pathlib import Path

from mtaw.data.catalogue import Catalogue
from mtaw.datasets.local import LocalDataset


class CatalogueDataset(LocalDataset):
    def read(self, path: Path) -> Catalogue:
        return Catalogue.load(path)

    def write(self, path: Path, data: Catalogue) -> None:
        data.save(path)
