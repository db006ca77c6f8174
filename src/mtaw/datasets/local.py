"""The base of the project's datasets, which are files or folders on this machine."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from mtaw.errors import UserError
from mtaw.files import atomic_write, require_replaceable


def local_path(filepath: str, dataset: AbstractDataset) -> Path:
    protocol, is_url, path = filepath.partition("://")
    if is_url and protocol != "file":
        raise UserError(
            f"{type(dataset).__name__} takes a local path, not a URL such as {protocol}://. "
            "For remote storage, give this catalog entry a type of kedro-datasets."
        )
    return Path(path if is_url else filepath)


class LocalDataset(AbstractDataset):
    """It is written atomically."""

    own_files: tuple[str, ...] = ()  # patterns: it replaces a folder only if that has no others

    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self.filepath, self.metadata = local_path(filepath, self), metadata

    @abstractmethod
    def read(self, path: Path) -> Any: ...

    @abstractmethod
    def write(self, path: Path, data: Any) -> None: ...

    def load(self) -> Any:
        if not self._exists():
            raise DatasetError(f"There is no {self.filepath}. `kedro run` makes it.")
        return self.read(self.filepath)

    def save(self, data: Any) -> None:
        require_replaceable(self.filepath, self.own_files)
        with atomic_write(self.filepath) as scratch:
            self.write(scratch, data)

    def _exists(self) -> bool:
        return self.filepath.exists()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.filepath)}
