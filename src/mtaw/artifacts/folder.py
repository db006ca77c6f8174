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
    FORMAT_VERSION,
    GRAPHS,
    HISTORY,
    ITEMS,
    MANIFEST,
    NEIGHBOURS,
    PLACED,
    WEIGHTS,
    read_manifest,
    write_manifest,
)
from mtaw.data.catalogue import Catalogue
from mtaw.data.products import Products
from mtaw.errors import UserError
from mtaw.files import atomic_write, digest
from mtaw.inference.placing import is_approximate, item_table, place_products
from mtaw.plugins import is_plugin

if TYPE_CHECKING:
    from mtaw.data.table import Table
    from mtaw.inference.neighbours import NeighbourSearch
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
    is_mapped: bool  # its weights are read from the files as needed, so processes share them

    @classmethod
    def open(cls, path: Path, *, shared: bool = False) -> Self:
        manifest = read_manifest(path)
        items = json.loads((path / ITEMS).read_bytes())
        ids, clicks = items["ids"], np.array(items["clicks"])
        is_mapped = shared and NEIGHBOURS in manifest["checksums"]  # others are small
        return cls(path, manifest, ids, clicks, saved_catalogue(path), is_mapped)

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

        if not isinstance(stored := self._for_serving, tuple):
            from mtaw.inference.stages import scorer_of

            return scorer_of(stored, products)
        graphs, weights, description = stored
        if NEIGHBOURS in self.manifest["checksums"] and products.catalogue is self.catalogue:
            from mtaw.inference.neighbours import NeighbourSearch

            weights = weights | read_arrays(self.path / PLACED, mapped=self.is_mapped)[0]
            search = NeighbourSearch.load(*item_table(weights), self.path / NEIGHBOURS)
            return exported_scorer(graphs, weights, description, products, search)
        placed, built = _placed_and_indexed(weights, description, products)
        return exported_scorer(graphs, weights | placed, description, products, built)

    def files(self, catalogue: Catalogue) -> dict[str, bytes | Catalogue]:
        """What `write_files` needs to make a copy that has this product table."""
        if read_manifest(self.path)["id"] != self.manifest["id"]:
            raise UserError(f"{self.path} has held another model since this one was loaded.")
        names = [MANIFEST, *filter(self.manifest["checksums"].get, FILES)]
        if catalogue is self.catalogue:
            return {name: (self.path / name).read_bytes() for name in names}
        kept = {*names} - {CATALOGUE, NEIGHBOURS, PLACED}  # loading makes the last two anew
        return {**{name: (self.path / name).read_bytes() for name in kept}, CATALOGUE: catalogue}

    @cached_property
    def _for_serving(self) -> "Export | Model":
        """A folder of format 1 has no export, so it gets one in memory."""
        stored = {s: name for s, name in GRAPHS.items() if name in self.manifest["checksums"]}
        if stored:
            graphs = {stage: (self.path / name).read_bytes() for stage, name in stored.items()}
            return graphs, *read_arrays(self.path / WEIGHTS, mapped=self.is_mapped)
        model = self.load_model()
        if model.is_exportable and self.manifest["format_version"] == 1:
            return _with_export(model, self.item_ids, None)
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
        products = Products.of(self.item_ids, self.catalogue)
        graphs, weights, description = _with_export(self.model, self.item_ids, products)
        write_arrays(folder / WEIGHTS, weights, description)
        placed, search = _placed_and_indexed(weights, description, products)
        if search:
            write_arrays(folder / PLACED, placed, {})
            search.save(folder / NEIGHBOURS)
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


def convert(source: Path, target: Path) -> None:
    """Write a format 1 folder again, with the export that serving without torch needs.

    It gives the same lists, and can be updated as before.
    """
    folder = ModelFolder.open(source)
    if GRAPHS["retrieve"] in folder.manifest["checksums"]:
        raise UserError(f"{source} needs no converting: it is served without torch as it is.")
    if not isinstance(export := folder._for_serving, tuple):
        raise UserError(
            f"{source} holds {folder.manifest['model']}, which needs torch to be served."
        )
    if target.exists():
        raise UserError(f"{target} exists. Name a new folder.")
    graphs, weights, description = export
    with atomic_write(target) as scratch:
        write_files(folder.files(folder.catalogue), scratch)
        write_arrays(scratch / WEIGHTS, weights, description)
        for stage, graph in graphs.items():
            (scratch / GRAPHS[stage]).write_bytes(graph)
        write_manifest(scratch, folder.manifest | {"format_version": FORMAT_VERSION})


def _placed_and_indexed(
    weights: Arrays, description: dict[str, Any], products: Products
) -> tuple[Arrays, "NeighbourSearch | None"]:
    placed = place_products(weights, products)
    if not is_approximate(description, weights | placed):
        return placed, None
    from mtaw.inference.neighbours import NeighbourSearch

    return placed, NeighbourSearch.build(*item_table(weights | placed))


def _with_export(model: "Model", item_ids: list[str], products: Products | None) -> Export:
    """It has no graphs if the model cannot be exported."""
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.inference.export import export_stages

    try:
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
