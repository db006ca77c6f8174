"""Weights and checkpoints on disk: safetensors, with their description as JSON in the header."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.files import atomic_write
from mtaw.models import build_model
from mtaw.models.base import Model
from mtaw.models.config import ModelConfig

FORMAT_VERSION = 1

Tensors = dict[str, Tensor]


def write_tensors(path: Path, tensors: Tensors, description: dict[str, Any]) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, **description})
    with atomic_write(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        save_file(tensors, scratch, metadata={"mtaw": header})
        scratch.chmod(usual_mode)  # safetensors hides it from others, such as a server's account


def read_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    try:
        with safe_open(path, framework="pt") as file:
            description = json.loads((file.metadata() or {})["mtaw"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError) as error:
        raise UserError(f"{path} is damaged, or was not written by mtaw: {error}") from error
    if description["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer mtaw. Upgrade to open it.")
    return tensors, description


@dataclass(frozen=True)
class TrainedModel:
    """A model, handed out only for the vocabulary that it was trained with."""

    _model: Model
    _vocabulary_digest: str

    def for_vocabulary(self, vocabulary_digest: str) -> Model:
        if vocabulary_digest != self._vocabulary_digest:
            raise UserError(
                "This model was trained with another vocabulary, so its item indices would "
                "name the wrong items. Use the vocabulary of the model's own run."
            )
        return self._model

    def save(self, path: Path) -> None:
        description = {
            "config": asdict(self._model.config),
            "item_count": self._model.item_count,
            "vocabulary_digest": self._vocabulary_digest,
        }
        write_tensors(path, self._model.state_dict(), description)

    @classmethod
    def load(cls, path: Path) -> "TrainedModel":
        weights, description = read_tensors(path)
        model = build_model(ModelConfig(**description["config"]), description["item_count"])
        if any(name.startswith("ranker.") for name in weights):
            from mtaw.models.reranked import Reranked  # loads Numba

            model = Reranked(model)
        model.load_state_dict(weights)
        return cls(model.eval(), description["vocabulary_digest"])


def as_tensors(examples: Examples, prefix: str = "") -> Tensors:
    return {prefix + name: torch.tensor(array) for name, array in vars(examples).items()}


def as_examples(tensors: Tensors, prefix: str = "") -> Examples:
    return Examples(*(tensors[prefix + name].numpy() for name in ("clicks", "ends", "lengths")))
