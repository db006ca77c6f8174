"""The portable model folder, and the file of a batch's recommendations."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from mtaw.datasets.run import RunDataset

if TYPE_CHECKING:
    from mtaw.artifacts.folder import ModelFolder
    from mtaw.data.table import Table
    from mtaw.serving.recommender import Recommender


class RecommenderDataset(RunDataset):
    def read(self, path: Path) -> "Recommender":
        from mtaw.serving.recommender import Recommender  # loads torch

        return Recommender.load(path)

    def write(self, path: Path, data: tuple["ModelFolder", "Table | None"]) -> None:
        folder, history = data
        folder.save(path, history)


class FileDataset(RunDataset):
    """Takes over a file that its node streamed to a scratch path, and loads as its own path."""

    def read(self, path: Path) -> Path:
        return path

    def write(self, path: Path, data: Path) -> None:
        shutil.move(data, path)
