"""A trained model as one safetensors file."""

from pathlib import Path
from typing import TYPE_CHECKING

from mtaw.datasets.run import RunDataset

if TYPE_CHECKING:
    from mtaw.training.storage import TrainedModel


class ModelDataset(RunDataset):
    def read(self, path: Path) -> "TrainedModel":
        from mtaw.training.storage import TrainedModel  # loads torch

        return TrainedModel.load(path)

    def write(self, path: Path, data: "TrainedModel") -> None:
        data.save(path)
