"""Models and other tensors, as safetensors files. They import late, as torch is slow to load."""

from pathlib import Path
from typing import TYPE_CHECKING

from mtaw.datasets.run import RunDataset

if TYPE_CHECKING:
    from torch import Tensor

    from mtaw.training.storage import TrainedModel


class ModelDataset(RunDataset):
    def read(self, path: Path) -> "TrainedModel":
        from mtaw.training.storage import TrainedModel

        return TrainedModel.load(path)

    def write(self, path: Path, data: "TrainedModel") -> None:
        data.save(path)


class ModelsDataset(RunDataset):
    """Models by name, in a folder."""

    def read(self, path: Path) -> dict[str, "TrainedModel"]:
        from mtaw.training.storage import TrainedModel

        files = sorted(path.glob("*.safetensors"), key=lambda file: file.stem)
        return {file.stem: TrainedModel.load(file) for file in files}

    def write(self, path: Path, data: dict[str, "TrainedModel"]) -> None:
        path.mkdir()
        for name, model in data.items():
            model.save(path / f"{name}.safetensors")


class TensorsDataset(RunDataset):
    def read(self, path: Path) -> dict[str, "Tensor"]:
        from mtaw.training.storage import read_tensors

        return read_tensors(path)[0]

    def write(self, path: Path, data: dict[str, "Tensor"]) -> None:
        from mtaw.training.storage import write_tensors

        write_tensors(path, data, {})
