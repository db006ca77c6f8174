"""What the trainer and the evaluator need of a model.

Shapes: B prefixes, T clicks in the longest of them, N items, d dimensions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.config import ModelConfig
from mtaw.models.prefixes import Prefixes
from mtaw.models.top import Filter, Ranked, top_k
from mtaw.models.trending import trending_clicks

BATCH_SIZE = 512
SCORES_PER_BLOCK = 2**22  # 16 MB, whatever the size of the catalogue


class Scorer(NamedTuple):
    """The `k` best items by `score` among those that a filter leaves, with no large array."""

    batch_size: int
    device: torch.device  # of the prefixes that it takes
    best: Callable[[Sequence[Prefixes], int, Filter], Ranked]


class Repeats(NamedTuple):
    items: Tensor  # [B, T]
    log_weights: Tensor  # [B, T], beside a softmax over the catalogue that weighs 1 in all


class Model(nn.Module, ABC):
    fallback: Tensor  # [N]: orders the items for a session that has no known one

    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__()
        self.config = config
        self.item_count = item_count
        self.register_buffer("fallback", torch.zeros(item_count, dtype=torch.float64))

    @property
    def window(self) -> int:
        """How many of a prefix's latest clicks the model reads."""
        return self.config.window

    def fit(self, examples: Examples) -> None:
        """Learn all that needs no gradients, such as counts and graphs."""
        self.fallback.copy_(torch.from_numpy(trending_clicks(examples.clicks, self.item_count)))

    @abstractmethod
    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        """[B, N] in float32, higher is better, for the rows of all the groups in turn."""

    def scorer(self) -> Scorer:
        """For ranking many batches while the weights stay as they are."""
        size = min(BATCH_SIZE, max(1, SCORES_PER_BLOCK // self.item_count))
        device = next(self.buffers()).device
        return Scorer(size, device, lambda groups, k, only: top_k([self.score(groups)], k, only))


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

    def repeats(self, groups: Sequence[Prefixes], sessions: Tensor) -> Repeats | None:
        """Further weight for the prefixes' own items, if the model has a head for that."""
        return None

    def encode(self, groups: Sequence[Prefixes]) -> Tensor:
        return torch.cat([self.session_vectors(prefixes) for prefixes in groups])

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        self.refresh()
        return self.encode(groups) @ self.item_vectors().T

    def scorer(self) -> Scorer:
        self.refresh()
        item_vectors = self.item_vectors()

        def best(groups: Sequence[Prefixes], k: int, only: Filter) -> Ranked:
            sessions = self.encode(groups)
            blocks = item_vectors.split(SCORES_PER_BLOCK // len(sessions))
            return top_k((sessions @ items.T for items in blocks), k, only)

        return Scorer(BATCH_SIZE, item_vectors.device, best)
