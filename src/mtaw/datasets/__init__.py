"""The Kedro datasets that this project adds."""

from mtaw.datasets.checkpoint import CheckpointDataset
from mtaw.datasets.folder import FolderDataset
from mtaw.datasets.model import ExamplesDataset, ModelDataset, ModelsDataset
from mtaw.datasets.recommender import FileDataset, RecommenderDataset
from mtaw.datasets.run import RunDataset
from mtaw.datasets.standard import StandardDataset
from mtaw.datasets.table import TableDataset

__all__ = [
    "CheckpointDataset",
    "ExamplesDataset",
    "FileDataset",
    "FolderDataset",
    "ModelDataset",
    "ModelsDataset",
    "RecommenderDataset",
    "RunDataset",
    "StandardDataset",
    "TableDataset",
]
