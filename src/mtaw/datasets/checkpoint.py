"""The folder where the trainer keeps each model's state between epochs."""

from pathlib import Path
from typing import Any, NoReturn

from kedro.io import DatasetError

from mtaw.datasets.run import RunDataset


class CheckpointDataset(RunDataset):
    """Loads as a path, because the trainer must write while its node is still running."""

    def load(self) -> Path:
        return self.read(self.filepath)

    def read(self, path: Path) -> Path:
        return path

    def write(self, path: Path, data: Any) -> NoReturn:
        raise DatasetError("Only the trainer writes a checkpoint.")
