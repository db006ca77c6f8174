"""The portable model folder. docs/serving.md describes its format.

Reading a folder, and scoring with its export, import no torch.
"""

import json
import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mtaw.arrays import Arrays, read_arrays, write_arrays
from mtaw.artifacts.manifest import (
    CATALOGUE,
    FILES,
    GRAPHS,
    HISTORY,
    ITEMS,
    MANIFEST,
    WEIGHTS,
    read_manifest,
    write_manifest,
)
from mtaw.data.catalogue import Catalogue
from mtaw.data.products import Products
from mtaw.errors import UserError
from mtaw.files import digest
from mtaw.plugins import is_plugin

if TYPE_CHECKING:
    from mtaw.data.table import Table
    from mtaw.inference.scorer import Scorer
    from mtaw.models.base import Model

logger = logging.getLogger(__name__)

Export = tuple[dict[str, bytes], Arrays, dict[str, Any]]  # graphs, weights and their description


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: dict[str, Any]
    item_ids: list[str]
    item_clicks: np.ndarray
    catalogue: Catalogue

    @classmethod
    def open(cls, path: Path) -> Self:
        manifest = read_manifest(path)
        items = json.loads((path / ITEMS).read_bytes())
        return cls(path, manifest, items["ids"], np.array(items["clicks"]), saved_catalogue(path))

    @property
    def excludes_current_item(self) -> bool:
        return self.manifest.get("excludes_current_item", False)  # format 1 never does

    def load_model(self, device: str = "cpu") -> "Model":
        import torch

        from mtaw.artifacts.trained_model import TrainedModel

        model = TrainedModel.load(self.path / WEIGHTS).for_vocabulary(digest(self.item_ids), device)
        if self.manifest["format_version"] == 1:
            model.fallback.copy_(torch.from_numpy(self.item_clicks))
        return model

    def load_scorer(self, products: Products) -> "Scorer":
        """For serving. It reads the folder only once, as that may be gone by the next table."""
        from mtaw.inference.runtime import exported_scorer

        if isinstance(stored := self._for_serving, tuple):
            return exported_scorer(*stored, products)
        from mtaw.inference.stages import scorer_of

        return scorer_of(stored, products)

    def files(self, catalogue: Catalogue) -> dict[str, bytes | Catalogue]:
        """What `write_files` needs to make a copy that has this product table."""
        if read_manifest(self.path)["id"] != self.manifest["id"]:
            raise UserError(f"{self.path} has held another model since this one was loaded.")
        names = [MANIFEST, *filter(self.manifest["checksums"].get, FILES)]
        files = {name: (self.path / name).read_bytes() for name in names}
        return {**files} if catalogue is self.catalogue else {**files, CATALOGUE: catalogue}

    @cached_property
    def _for_serving(self) -> "Export | Model":
        """A folder of format 1 has no export, so it gets one in memory."""
        stored = {s: name for s, name in GRAPHS.items() if name in self.manifest["checksums"]}
        if stored:
            graphs = {stage: (self.path / name).read_bytes() for stage, name in stored.items()}
            return graphs, *read_arrays(self.path / WEIGHTS)
        model = self.load_model()
        if model.is_exportable and self.manifest["format_version"] == 1:
            return _with_export(model, self.item_ids, self.catalogue)
        return model


def saved_catalogue(folder: Path) -> Catalogue:
    return Catalogue.load(folder / CATALOGUE) if (folder / CATALOGUE).exists() else Catalogue()


def write_files(files: dict[str, bytes | Catalogue], folder: Path) -> None:
    folder.mkdir()
    for name, content in files.items():
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
    if isinstance(catalogue := files.get(CATALOGUE), Catalogue):
        catalogue.save(folder / CATALOGUE)
        write_manifest(folder, json.loads((folder / MANIFEST).read_bytes()))


@dataclass(frozen=True)
class NewFolder:
    """All that goes into a model folder."""

    model: "Model"
    item_ids: list[str]
    item_clicks: np.ndarray
    manifest: dict[str, Any]
    history: "Table | None"
    catalogue: Catalogue

    def save(self, folder: Path) -> None:
        folder.mkdir()
        graphs, *contents = _with_export(self.model, self.item_ids, self.catalogue)
        write_arrays(folder / WEIGHTS, *contents)
        for stage, graph in graphs.items():
            (folder / GRAPHS[stage]).write_bytes(graph)
        items = {"ids": self.item_ids, "clicks": self.item_clicks.tolist()}
        (folder / ITEMS).write_text(json.dumps(items), encoding="utf-8")
        if self.history is not None:  # as one file, whatever the engine
            history = self.history.materialize().local()
            history.write_parquet(str(folder / HISTORY), compression="zstd")
        if self.catalogue:
            self.catalogue.save(folder / CATALOGUE)
        write_manifest(folder, self.manifest)


def _with_export(model: "Model", item_ids: list[str], catalogue: Catalogue) -> Export:
    """It has no graphs if the model cannot be exported."""
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.inference.export import export_stages

    try:
        products = Products.of(item_ids, catalogue)
        graphs, weight_names = export_stages(model, products) if model.is_exportable else ({}, {})
    except Exception as error:
        if not is_plugin(model.config.name):
            raise
        logger.warning(
            "%s is served by PyTorch, as its export failed: %.200s", model.config.name, error
        )
        graphs, weight_names = {}, {}
    weights, description = TrainedModel(model, digest(item_ids)).contents()
    return graphs, weights, description | {"export": weight_names}
