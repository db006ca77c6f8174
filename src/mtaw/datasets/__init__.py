"""The datasets that kedro-datasets lacks."""

from mtaw.datasets.catalogue import CatalogueDataset
from mtaw.datasets.folder import FolderDataset
from mtaw.datasets.log import LogDataset
from mtaw.datasets.model import ExamplesDataset, ModelDataset, ModelsDataset
from mtaw.datasets.recommender import FileDataset, RecommenderDataset
from mtaw.datasets.table import TableDataset

__all__ = [
    "CatalogueDataset",
    "ExamplesDataset",
    "FileDataset",
    "FolderDataset",
    "LogDataset",
    "ModelDataset",
    "ModelsDataset",
    "RecommenderDataset",
    "TableDataset",
]
