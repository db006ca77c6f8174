"""What the trainer and the evaluator need of a model.

Shapes: B prefixes, T clicks in the longest of them, N items, d dimensions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.config import ModelConfig
from mtaw.models.prefixes import Prefixes

ITEMS_PER_BLOCK = 8192


class Scorer(NamedTuple):
    """`score` in blocks of columns, so that a large catalogue needs no large array."""

    block_width: int
    blocks: Callable[[Sequence[Prefixes]], Iterator[Tensor]]


class Model(nn.Module, ABC):
    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__()
        self.config = config
        self.item_count = item_count

    @property
    def window(self) -> int:
        """How many of a prefix's latest clicks the model reads."""
        return self.config.window

    def fit(self, examples: Examples) -> None:
        """Learn all that needs no gradients, such as counts and graphs."""

    @abstractmethod
    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        """[B, N] in float32, higher is better, for the rows of all the groups in turn."""

    def scorer(self) -> Scorer:
        """For ranking many batches while the weights stay as they are."""
        return Scorer(self.item_count, lambda groups: iter([self.score(groups)]))


class SoftmaxModel(Model):
    """A model whose logits are the dot products of session vectors and item vectors."""

    items: nn.Embedding  # every other weight belongs to the encoder

    # What a model may promise, so that it trains faster.
    takes_packed_prefixes = False
    takes_nested_prefixes = False  # its state at a click follows from the clicks up to that one
    has_bounded_logits = False  # within ±40

    mixes_the_item_table = False  # so every step changes every row

    @abstractmethod
    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        """[B, d]"""

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        """[N, d], or the rows of `items` alone."""
        return self.items.weight if items is None else self.items(items)

    def refresh(self) -> None:
        """Work out what both of the above need of the weights, which may have changed."""

    def second_view(self, groups: Sequence[Prefixes]) -> Tensor | None:
        """[B, d]: other vectors for the same prefixes, if the model has a self-supervised task."""
        return None

    def encode(self, groups: Sequence[Prefixes]) -> Tensor:
        return torch.cat([self.session_vectors(prefixes) for prefixes in groups])

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        self.refresh()
        return self.encode(groups) @ self.item_vectors().T

    def scorer(self) -> Scorer:
        self.refresh()
        item_blocks = self.item_vectors().split(ITEMS_PER_BLOCK)

        def blocks(groups: Sequence[Prefixes]) -> Iterator[Tensor]:
            sessions = self.encode(groups)
            return (sessions @ items.T for items in item_blocks)

        return Scorer(len(item_blocks[0]), blocks)
