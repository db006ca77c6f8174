"""The base of every dataset that a run writes."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from mtaw.files import atomic_write


class RunDataset(AbstractDataset):
    """A file in one version of a run: written atomically, and only by that version's own run."""

    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self.filepath = Path(filepath)
        self.metadata = metadata
        self._writable = False

    @abstractmethod
    def read(self, path: Path) -> Any: ...

    @abstractmethod
    def write(self, path: Path, data: Any) -> None: ...

    def write_to_version(self, version: str) -> None:
        self.filepath = self.filepath.parent.with_name(version) / self.filepath.name
        self._writable = True

    def load(self) -> Any:
        if not self._exists():
            raise DatasetError(f"There is no {self.filepath}. `kedro run` makes it.")
        return self.read(self.filepath)

    def save(self, data: Any) -> None:
        if not self._writable:
            raise DatasetError(f"{self.filepath} belongs to an earlier run, and is read-only.")
        with atomic_write(self.filepath) as scratch:
            self.write(scratch, data)

    def _exists(self) -> bool:
        return self.filepath.exists()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.filepath)}
