"""Any single-file dataset of kedro-datasets, as part of a run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset

from mtaw.datasets.run import RunDataset


class StandardDataset(RunDataset):
    """Adds atomic writes and run versions to `dataset`, a type such as `json.JSONDataset`."""

    def __init__(self, filepath: str, dataset: Any, metadata: dict[str, Any] | None = None) -> None:
        super().__init__(filepath, metadata)
        self._definition = dataset if isinstance(dataset, dict) else {"type": dataset}

    def read(self, path: Path) -> Any:
        return self._at(path).load()

    def write(self, path: Path, data: Any) -> None:
        self._at(path).save(data)

    @property
    def preview(self) -> Callable[..., Any]:
        """The wrapped method itself, because `kedro viz` picks a view by its return type."""
        if not self._exists():
            raise AttributeError("nothing to preview yet")
        return self._at(self.filepath).preview

    def _at(self, path: Path) -> Any:
        return AbstractDataset.from_config(path.name, {**self._definition, "filepath": str(path)})
