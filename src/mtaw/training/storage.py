"""Weights and checkpoints on disk: safetensors, with their description as JSON in the header."""

import json
import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.files import array_digest, atomic_write, digest
from mtaw.models import build_model
from mtaw.models.base import Model
from mtaw.models.config import ModelConfig

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2

Tensors = dict[str, Tensor]


def write_tensors(path: Path, tensors: Tensors, description: dict[str, Any]) -> None:
    description = json.loads(json.dumps(description | {"format_version": FORMAT_VERSION}))
    header = json.dumps(description | {"checksum": _checksum(tensors, description)})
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
        version, checksum = description["format_version"], description.pop("checksum", None)
    except (SafetensorError, KeyError, ValueError) as error:
        raise UserError(f"{path} is damaged, or was not written by mtaw: {error}") from error
    if version > FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer mtaw. Upgrade to open it.")
    if (version > 1 or checksum) and checksum != _checksum(tensors, description):
        raise UserError(f"{path} is damaged: it does not match its checksum.")
    return tensors, description


def read_if_sound(path: Path) -> tuple[Tensors, dict[str, Any]] | None:
    """For a file that only saves work, which can be done again."""
    try:
        return read_tensors(path) if path.exists() else None
    except UserError as error:
        logger.warning("Starting afresh. %s", error)
        return None


def _checksum(tensors: Tensors, description: dict[str, Any]) -> str:
    contents = {
        name: [str(values.dtype), values.shape, array_digest(values.detach().cpu().numpy())]
        for name, values in tensors.items()
    }
    return digest([contents, description])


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
        if description["format_version"] == 1:  # its folder has the clicks for a fallback
            weights |= {n: b for n, b in model.named_buffers() if n.endswith("fallback")}
        model.load_state_dict(weights)
        return cls(model.eval(), description["vocabulary_digest"])


def as_tensors(examples: Examples) -> Tensors:
    return {name: torch.tensor(values) for name, values in vars(examples).items()}


def as_examples(tensors: Tensors) -> Examples:
    clicks, ends, lengths = (tensors[name].numpy() for name in ("clicks", "ends", "lengths"))
    return Examples(clicks, ends, lengths, bool(tensors.get("are_moves", False)))
