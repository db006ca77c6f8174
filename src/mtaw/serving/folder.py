"""The portable model folder. docs/serving.md describes its format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from mtaw.data.examples import Examples
from mtaw.files import digest
from mtaw.models.base import Model
from mtaw.serving.manifest import ITEMS, SESSIONS, WEIGHTS, read_manifest, write_manifest
from mtaw.training.storage import TrainedModel, as_examples, as_tensors, read_tensors, write_tensors


class Sessions(NamedTuple):
    """What an update needs of the log that a model came from."""

    learnt: Examples
    held_out: Examples  # the test period
    held_out_dates: np.ndarray  # of each of those examples' session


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
        return cls(model, items["ids"], np.array(items["clicks"]), manifest)

    def save(self, folder: Path, sessions: Sessions) -> None:
        folder.mkdir()
        TrainedModel(self.model, digest(self.item_ids)).save(folder / WEIGHTS)
        items = {"ids": self.item_ids, "clicks": self.item_clicks.tolist()}
        (folder / ITEMS).write_text(json.dumps(items), encoding="utf-8")
        tensors = as_tensors(sessions.learnt, "learnt.") | as_tensors(
            sessions.held_out, "held_out."
        )
        tensors["held_out.dates"] = torch.tensor(sessions.held_out_dates)
        write_tensors(folder / SESSIONS, tensors, {})
        write_manifest(folder, self.manifest)


def read_sessions(folder: Path) -> Sessions:
    tensors, _ = read_tensors(folder / SESSIONS)
    learnt, held_out = (as_examples(tensors, part) for part in ("learnt.", "held_out."))
    return Sessions(learnt, held_out, tensors["held_out.dates"].numpy())
