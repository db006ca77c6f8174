"""`mtaw export`: the `mtaw` model as one ONNX file that holds its weights and its item ids.

Shapes: B sessions, T clicks in the longest of them, N items.
"""

import json
import math
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from mtaw.artifacts.folder import ModelFolder
from mtaw.errors import UserError
from mtaw.files import atomic_write
from mtaw.inference.export import require_same_scores, trace
from mtaw.inference.runtime import ExportedStage
from mtaw.models.mtaw import MTAW
from mtaw.models.prefixes import Prefixes

CHECKED_SESSIONS = 16


class Scores(nn.Module):
    def __init__(self, model: MTAW, excludes_current_item: bool) -> None:
        super().__init__()
        self.model, self.excludes_current_item = model, excludes_current_item

    def forward(self, items: Tensor, lengths: Tensor) -> Tensor:
        """[B, T] item indices, oldest first and padded with anything, to [B, N]."""
        window = self.model.window
        places = (lengths[:, None] - window).clamp(min=0) + torch.arange(window)
        latest = items.gather(1, torch.minimum(places, lengths[:, None] - 1))
        scores = self.model.score(Prefixes(latest, lengths.clamp(max=window)))
        if self.excludes_current_item:
            return scores.scatter(1, latest[:, -1:], -math.inf)
        return scores


def export_onnx(path: Path, file: Path) -> None:
    """It writes the file only if ONNX Runtime then gives the model's own scores."""
    if file.suffix != ".onnx":
        raise UserError(f"The name of the file to write must end in .onnx, but is {file.name}.")
    folder = ModelFolder.open(path)
    if type(model := folder.load_model()) is not MTAW:
        raise UserError(
            f"Only mtaw can be exported, and this folder holds {model.config.name}. "
            "Train with --params model.name:mtaw."
        )
    module, width = Scores(model, folder.excludes_current_item).eval(), model.window + 3
    items = np.random.default_rng(0).integers(model.item_count, size=(CHECKED_SESSIONS, width))
    lengths = np.linspace(1, width, CHECKED_SESSIONS).astype(np.int64)
    traced = {"items": torch.tensor(items[:2, :3]), "lengths": torch.tensor([1, 3])}
    graph = trace(module, traced, with_weights=True, output_names=["scores"])
    onnx.helper.set_model_props(graph, {"item_ids": json.dumps(folder.item_ids)})
    content = graph.SerializeToString()
    with torch.no_grad():
        expected = module(torch.from_numpy(items), torch.from_numpy(lengths))
    exported = ExportedStage(content, {})({"items": items, "lengths": lengths})
    require_same_scores(exported, [expected])
    with atomic_write(file) as scratch:
        scratch.write_bytes(content)
