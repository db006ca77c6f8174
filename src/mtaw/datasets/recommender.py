"""The portable model folder, and the file of a batch's recommendations."""

import shutil
from pathlib import Path

from mtaw.artifacts.folder import NewFolder
from mtaw.datasets.run import RunDataset
from mtaw.serving.recommender import Recommender


class RecommenderDataset(RunDataset):
    def read(self, path: Path) -> Recommender:
        return Recommender.load(path)

    def write(self, path: Path, data: NewFolder) -> None:
        data.save(path)


class FileDataset(RunDataset):
    """Takes over a file that its node streamed to a scratch path, and loads as its own path."""

    def read(self, path: Path) -> Path:
        return path

    def write(self, path: Path, data: Path) -> None:
        shutil.move(data, path)
