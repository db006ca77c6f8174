"""`popular`: the most clicked items, whatever the session."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.models.base import Model
from mtaw.models.config import ModelConfig
from mtaw.models.prefixes import Prefixes


class Popular(Model):
    popularity: Tensor  # [N]: 0 for the most clicked item, -1 for the next, and so on

    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        self.register_buffer("popularity", torch.zeros(item_count))

    def fit(self, examples: Examples) -> None:
        clicks = torch.bincount(torch.from_numpy(examples.clicks), minlength=self.item_count)
        self.popularity.copy_(-clicks.argsort(descending=True, stable=True).argsort())

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        scores = self.popularity.repeat(sum(len(prefixes.lengths) for prefixes in groups), 1)
        parts = scores.split([len(prefixes.lengths) for prefixes in groups])
        for part, prefixes in zip(parts, groups, strict=True):
            self.promote(part, prefixes)
        return scores

    def promote(self, scores: Tensor, prefixes: Prefixes) -> None:
        """For models that fill their lists up with popular items: raise the others above 0."""
