"""How a run saves and loads its outputs, whatever datasets the catalog names for them.

An output in the run's own version is written atomically. One that a user has sent elsewhere, or to
a format that may lose types, is written there as the entry says. The version then keeps an exact
copy, which later nodes read, so that they never meet a file from another run.
"""

import json
import pickle
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset

from mtaw.artifacts.folder import NewFolder
from mtaw.credentials import without_credentials
from mtaw.data.table import Table
from mtaw.datasets import RecommenderDataset, TableDataset
from mtaw.files import atomic_write, remove
from mtaw.project.registry import FOLDER, MODELS_LAYER
from mtaw.serving.recommender import Recommender

Entry = dict[str, Any]  # of catalog.yml

OWN_TYPES = "mtaw.datasets."
EXACT_TYPES = ("json.JSONDataset", "text.TextDataset", "plotly.JSONDataset")
WITHOUT_LISTS = ("CSV", "Excel", "SQL")  # formats in which a list becomes JSON text


class RunOutput(AbstractDataset):
    def __init__(self, name: str, entry: Entry | None, data_folder: Path, version: str) -> None:
        """`version` is `<run.name>/<its start time>`."""
        self._name, self._entry, self._version = name, entry or {"type": "MemoryDataset"}, version
        self.metadata, self._type = self._entry.get("metadata"), str(self._entry["type"])
        self._filepath = str(self._entry.get("filepath", ""))
        self._is_own_type = self._type.startswith(OWN_TYPES)
        if name == FOLDER:  # the link `latest` needs it in this very place
            self._exact = data_folder / MODELS_LAYER / version / FOLDER
            self.is_replaced = not self._is_own_type or Path(self._filepath) != self._exact
        else:
            self._exact = data_folder / "02_intermediate" / version / "copies" / name
            is_exact = (
                self._is_own_type or self._type.removeprefix("kedro_datasets.") in EXACT_TYPES
            )
            is_in_version = Path(self._filepath).parent.parent.parent.parent == data_folder and (
                version in self._filepath
            )
            self.is_replaced = not (is_exact and is_in_version) or "versioned" in self._entry

    @property
    def path(self) -> Path:
        """What the version itself holds of it."""
        return self._exact if self.is_replaced else Path(self._filepath)

    @property
    def location(self) -> str:
        """Where a user finds it."""
        return without_credentials(self._filepath) or f"the catalog's {self._name}"

    def dataset(self, **changes: str) -> AbstractDataset:
        """As the catalog defines it."""
        start_time = self._version.rpartition("/")[2]
        return AbstractDataset.from_config(self._name, self._entry | changes, None, start_time)

    def load(self) -> Any:
        if not self.is_replaced:
            return self.dataset().load()
        if self._name == FOLDER:
            return Recommender.load(self._exact)
        if (table := self._exact / "table.parquet").exists():
            return Table.read(table)
        return pickle.loads((self._exact / "value.pickle").read_bytes())

    def save(self, data: Any) -> None:
        if not self.is_replaced and self._is_own_type:
            return self.dataset().save(data)
        if not self.is_replaced:
            with atomic_write(self.path) as scratch:
                return self.dataset(filepath=str(scratch)).save(data)
        self._keep_a_copy(data)
        try:
            if isinstance(data, Table) or (isinstance(data, NewFolder) and not self._is_own_type):
                data = self.load()
            self.dataset().save(data if self._is_own_type else self._for_stock_dataset(data))
        except BaseException:
            remove(self._exact)  # so that the run does not count as finished
            raise

    def _keep_a_copy(self, data: Any) -> None:
        if isinstance(data, NewFolder):
            return RecommenderDataset(str(self._exact)).save(data)
        with atomic_write(self._exact) as scratch:
            scratch.mkdir()
            if isinstance(data, Table):
                TableDataset(str(scratch / "table.parquet")).save(data)
            else:
                (scratch / "value.pickle").write_bytes(pickle.dumps(data))

    def _for_stock_dataset(self, data: Any) -> Any:
        """A lazy table, or a file of recommendations, becomes a DataFrame."""
        if isinstance(data, Path):
            import pandas as pd

            if data.suffix == ".csv":
                return pd.read_csv(data, dtype=str, keep_default_na=False)
            data = Table.read(data)
        if not isinstance(data, Table):
            return data
        rows = data.local()
        if any(word in self._type for word in WITHOUT_LISTS):
            lists = [
                c for c, kind in zip(rows.columns, rows.types, strict=True) if kind.id == "list"
            ]
            as_text = ", ".join(
                f"to_json({json.dumps(c)})::VARCHAR AS {json.dumps(c)}" for c in lists
            )
            rows = rows.select(f"* REPLACE ({as_text})") if lists else rows
        return rows.pl() if "polars" in self._type else rows.df()

    def _exists(self) -> bool:
        return self.path.exists()

    def _describe(self) -> dict[str, Any]:
        return {"location": self.location}
