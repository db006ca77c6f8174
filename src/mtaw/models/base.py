"""What the trainer and the evaluator need of a model.

Shapes: B prefixes, T clicks in the longest of them, N items, d dimensions.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.config import ModelConfig


class Prefixes(NamedTuple):
    """All that a model is told: neither the targets nor anything about later clicks."""

    items: Tensor  # [B, T], oldest first; a short row is filled up with its own last item
    lengths: Tensor  # [B]

    def clicks_back(self) -> Tensor:
        """[B, T]: 0 at a prefix's last click, 1 at the one before; negative at the filling."""
        steps = torch.arange(self.items.shape[1], device=self.items.device)
        return self.lengths[:, None] - 1 - steps


class Model(nn.Module, ABC):
    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__()
        self.config = config
        self.item_count = item_count

    @property
    def window(self) -> int:
        """How many of a prefix's latest clicks the model reads."""
        return self.config.window

    @abstractmethod
    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        """[B, N] in float32, higher is better, for the rows of all the groups in turn."""


class CountingModel(Model):
    """A model that is fitted in one step, without gradients."""

    @abstractmethod
    def fit(self, examples: Examples) -> None: ...


class SoftmaxModel(Model):
    """A model whose logits are the dot products of session vectors and item vectors."""

    items: nn.Embedding  # every other weight belongs to the encoder

    @abstractmethod
    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        """[B, d]"""

    @abstractmethod
    def item_vectors(self) -> Tensor:
        """[N, d]"""

    def encode(self, groups: Sequence[Prefixes]) -> Tensor:
        return torch.cat([self.session_vectors(prefixes) for prefixes in groups])

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        return self.encode(groups) @ self.item_vectors().T
