"""Models and examples, as safetensors files. Models import late, as torch is slow to load."""

from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from mtaw.arrays import read_arrays, write_arrays
from mtaw.data.examples import Examples
from mtaw.datasets.local import LocalDataset
from mtaw.models.registry import file_name

if TYPE_CHECKING:
    from mtaw.artifacts.trained_model import TrainedModel


class ModelDataset(LocalDataset):
    def read(self, path: Path) -> "TrainedModel":
        from mtaw.artifacts.trained_model import TrainedModel

        return TrainedModel.load(path)

    def write(self, path: Path, data: "TrainedModel") -> None:
        data.save(path)


class ModelsDataset(LocalDataset):
    """Models by name, in a folder."""

    own_files = ("*.safetensors",)

    def read(self, path: Path) -> dict[str, "TrainedModel"]:
        from mtaw.artifacts.trained_model import TrainedModel

        files = sorted(path.glob("*.safetensors"), key=lambda file: file.stem)
        return {unquote(file.stem): TrainedModel.load(file) for file in files}

    def write(self, path: Path, data: dict[str, "TrainedModel"]) -> None:
        path.mkdir()
        for name, model in data.items():
            model.save(path / file_name(name))


class ExamplesDataset(LocalDataset):
    def read(self, path: Path) -> Examples:
        return Examples.from_arrays(read_arrays(path)[0])

    def write(self, path: Path, data: Examples) -> None:
        write_arrays(path, data.as_arrays(), {})
