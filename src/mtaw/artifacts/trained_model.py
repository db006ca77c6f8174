"""A model as one file: its weights, with its settings and the digest of its vocabulary."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch

from mtaw.arrays import Arrays, read_arrays, write_arrays
from mtaw.artifacts.migrations import migrate_model
from mtaw.errors import UserError
from mtaw.inference.stages import describe, weights_of
from mtaw.models.base import Model
from mtaw.models.registry import build_model
from mtaw.training.hardware import choose_device


@dataclass(frozen=True)
class TrainedModel:
    """A model, handed out only for the vocabulary that it was trained with."""

    _model: Model
    _vocabulary_digest: str

    def for_vocabulary(self, vocabulary_digest: str, device: str = "cpu") -> Model:
        if vocabulary_digest != self._vocabulary_digest:
            raise UserError(
                "This model was trained with another vocabulary, so its item indices would "
                "name the wrong items. Use the vocabulary of the model's own run."
            )
        return self._model.to(choose_device(device))

    def contents(self) -> tuple[Arrays, dict[str, Any]]:
        model = self._model
        own = {"config": asdict(model.config), "vocabulary_digest": self._vocabulary_digest}
        return weights_of(model), describe(model) | own

    def save(self, path: Path) -> None:
        write_arrays(path, *self.contents())

    @classmethod
    def load(cls, path: Path) -> Self:
        weights, description = read_arrays(path)
        if description["format_version"] == 1:
            weights, description = migrate_model(weights, description)
        model = build_model(description["config"], description["item_count"])
        if ranker := description.get("ranker"):
            from mtaw.reranking.two_stage import TwoStage  # loads Numba

            model = TwoStage(model, **ranker)
        model.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})
        return cls(model.eval(), description["vocabulary_digest"])
