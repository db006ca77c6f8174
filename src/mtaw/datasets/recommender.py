"""The portable model folder, and the file of a batch's recommendations."""

import shutil
from pathlib import Path

from mtaw.artifacts.folder import NewFolder
from mtaw.artifacts.manifest import FILES, MANIFEST
from mtaw.datasets.local import LocalDataset
from mtaw.serving.recommender import Recommender


class RecommenderDataset(LocalDataset):
    own_files = (MANIFEST, *FILES)

    def read(self, path: Path) -> Recommender:
        return Recommender.load(path)

    def write(self, path: Path, data: NewFolder) -> None:
        data.save(path)


class FileDataset(LocalDataset):
    """Takes over a file that its node streamed to a scratch path, and loads as its own path."""

    def read(self, path: Path) -> Path:
        return path

    def write(self, path: Path, data: Path) -> None:
        shutil.move(data, path)
