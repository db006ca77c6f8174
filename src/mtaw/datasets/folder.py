"""A folder that nodes write to while they run, such as that of the checkpoints."""

from pathlib import Path
from typing import Any, NoReturn

from kedro.io import AbstractDataset, DatasetError

from mtaw.datasets.local import local_path


class FolderDataset(AbstractDataset):
    """Loads as its path."""

    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self.filepath = local_path(filepath, self)
        self.metadata = metadata

    def load(self) -> Path:
        return self.filepath

    def save(self, data: Any) -> NoReturn:
        raise DatasetError(f"The folder {self.filepath} cannot be a node's output.")

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.filepath)}
