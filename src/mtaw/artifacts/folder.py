"""The portable model folder. docs/serving.md describes its format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from mtaw.artifacts.manifest import HISTORY, ITEMS, WEIGHTS, read_manifest, write_manifest
from mtaw.files import digest
from mtaw.models.base import Model
from mtaw.training.storage import TrainedModel

if TYPE_CHECKING:
    from mtaw.data.table import Table


@dataclass(frozen=True)
class ModelFolder:
    model: Model
    item_ids: list[str]
    item_clicks: np.ndarray
    manifest: dict[str, Any]

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = read_manifest(folder)
        items = json.loads((folder / ITEMS).read_bytes())
        model = TrainedModel.load(folder / WEIGHTS).for_vocabulary(digest(items["ids"]))
        if manifest["format_version"] == 1:
            model.fallback.copy_(torch.tensor(items["clicks"]))
        return cls(model, items["ids"], np.array(items["clicks"]), manifest)

    @property
    def excludes_current_item(self) -> bool:
        return self.manifest.get("excludes_current_item", False)  # format 1 never does

    def save(self, folder: Path, history: "Table | None") -> None:
        folder.mkdir()
        TrainedModel(self.model, digest(self.item_ids)).save(folder / WEIGHTS)
        items = {"ids": self.item_ids, "clicks": self.item_clicks.tolist()}
        (folder / ITEMS).write_text(json.dumps(items), encoding="utf-8")
        if history is not None:  # as one file, whatever the engine
            history.materialize().local().write_parquet(str(folder / HISTORY), compression="zstd")
        write_manifest(folder, self.manifest)
