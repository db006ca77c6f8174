"""`mtaw` as an ONNX graph.

Shapes: B sessions, T clicks in the longest of them, N items.
"""

import json
import logging
import math
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mtaw.artifacts.folder import ModelFolder
from mtaw.errors import UserError
from mtaw.files import atomic_write
from mtaw.models.mtaw import MTAW
from mtaw.models.prefixes import Prefixes

INPUTS = ["items", "lengths"]
CHECKED_SESSIONS = 16


class Scores(nn.Module):
    def __init__(self, model: MTAW, excludes_current_item: bool) -> None:
        super().__init__()
        self.model, self.excludes_current_item = model, excludes_current_item

    def forward(self, items: Tensor, lengths: Tensor) -> Tensor:
        """[B, T] item indices, oldest first and filled up with anything, to [B, N]."""
        window = self.model.window
        places = (lengths[:, None] - window).clamp(min=0) + torch.arange(window)
        latest = items.gather(1, torch.minimum(places, lengths[:, None] - 1))
        scores = self.model.score([Prefixes(latest, lengths.clamp(max=window))])
        return (
            scores.scatter(1, latest[:, -1:], -math.inf) if self.excludes_current_item else scores
        )


def export_onnx(folder: Path, path: Path) -> None:
    """It writes the file only if onnxruntime then gives the model's own top 20."""
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise UserError("Exporting needs the onnx extra: pip install onnxscript onnxruntime")
    if path.suffix != ".onnx":
        raise UserError(f"The name of the file to write must end in .onnx, but is {path.name}.")
    loaded = ModelFolder.load(folder)
    if type(loaded.model) is not MTAW:
        raise UserError(
            f"Only mtaw can be exported, and this folder holds {loaded.model.config.name}. "
            "Train with --params model.name:mtaw."
        )
    scores = Scores(loaded.model, loaded.excludes_current_item).eval()
    random = np.random.default_rng(0)
    width = loaded.model.window + 3
    items = torch.from_numpy(random.integers(len(loaded.item_ids), size=(CHECKED_SESSIONS, width)))
    lengths = torch.linspace(1, width, CHECKED_SESSIONS).long()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        expected = scores(items, lengths)
        program = torch.onnx.export(
            scores,
            (items[:2, :3].contiguous(), torch.tensor([1, 3])),
            input_names=INPUTS,
            output_names=["scores"],
            dynamic_shapes=({0: "sessions", 1: "clicks"}, {0: "sessions"}),
            verbose=False,
        )
    assert program
    program.model.metadata_props["item_ids"] = json.dumps(loaded.item_ids)
    for node in program.model.graph:  # they hold stack traces, with this machine's paths
        node.metadata_props.clear()
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    content = program.model_proto.SerializeToString()
    inputs = dict(zip(INPUTS, (items.numpy(), lengths.numpy()), strict=True))
    (exported,) = onnxruntime.InferenceSession(content).run(None, inputs)
    k = min(20, len(loaded.item_ids))
    of_its_top = expected.gather(1, torch.from_numpy(exported).topk(k).indices)
    if not torch.allclose(of_its_top, expected.topk(k).values, atol=1e-4, rtol=0):
        raise UserError("onnxruntime does not give the model's own top 20, so nothing was written.")
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)
