"""The portable model folder. docs/serving.md describes its format.

Reading a folder, and scoring with its export, import no torch.
"""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mtaw.arrays import Arrays, read_arrays, write_arrays
from mtaw.artifacts.manifest import GRAPHS, HISTORY, ITEMS, WEIGHTS, read_manifest, write_manifest
from mtaw.files import digest
from mtaw.plugins import is_plugin

if TYPE_CHECKING:
    from mtaw.data.table import Table
    from mtaw.inference.scorer import Scorer
    from mtaw.models.base import Model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: dict[str, Any]
    item_ids: list[str]
    item_clicks: np.ndarray

    @classmethod
    def open(cls, path: Path) -> Self:
        manifest = read_manifest(path)
        items = json.loads((path / ITEMS).read_bytes())
        return cls(path, manifest, items["ids"], np.array(items["clicks"]))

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

    def load_scorer(self) -> "Scorer":
        """For serving. A folder of format 1 has no export, so it gets one in memory."""
        from mtaw.inference.runtime import exported_scorer

        stored = {s: name for s, name in GRAPHS.items() if name in self.manifest["checksums"]}
        if stored:
            graphs = {stage: (self.path / name).read_bytes() for stage, name in stored.items()}
            return exported_scorer(graphs, *read_arrays(self.path / WEIGHTS))
        from mtaw.inference.stages import scorer_of

        model = self.load_model()
        if model.is_exportable and self.manifest["format_version"] == 1:
            return exported_scorer(*_with_export(model, self.item_ids))
        return scorer_of(model)


@dataclass(frozen=True)
class NewFolder:
    """All that goes into a model folder."""

    model: "Model"
    item_ids: list[str]
    item_clicks: np.ndarray
    manifest: dict[str, Any]
    history: "Table | None"

    def save(self, folder: Path) -> None:
        folder.mkdir()
        graphs, *contents = _with_export(self.model, self.item_ids)
        write_arrays(folder / WEIGHTS, *contents)
        for stage, graph in graphs.items():
            (folder / GRAPHS[stage]).write_bytes(graph)
        items = {"ids": self.item_ids, "clicks": self.item_clicks.tolist()}
        (folder / ITEMS).write_text(json.dumps(items), encoding="utf-8")
        if self.history is not None:  # as one file, whatever the engine
            history = self.history.materialize().local()
            history.write_parquet(str(folder / HISTORY), compression="zstd")
        write_manifest(folder, self.manifest)


def _with_export(
    model: "Model", item_ids: list[str]
) -> tuple[dict[str, bytes], Arrays, dict[str, Any]]:
    """Its graphs, if it can be exported, and its weights and their description."""
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.inference.export import export_stages

    try:
        graphs, weight_names = export_stages(model) if model.is_exportable else ({}, {})
    except Exception as error:
        if not is_plugin(model.config.name):
            raise
        logger.warning(
            "%s is served by PyTorch, as its export failed: %.200s", model.config.name, error
        )
        graphs, weight_names = {}, {}
    weights, description = TrainedModel(model, digest(item_ids)).contents()
    return graphs, weights, description | {"export": weight_names}
