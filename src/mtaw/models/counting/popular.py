"""`popular`: the most clicked items, whatever the session."""

import math

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.models.base import Model
from mtaw.models.prefixes import Prefixes


class Popular(Model):
    popularity: Tensor  # [N]: 0 for the most clicked item, -1 for the next, and so on

    def __init__(self, config: Model.Config, item_count: int) -> None:
        super().__init__(config, item_count)
        self.register_buffer("popularity", torch.zeros(item_count))

    @property
    def window(self) -> int:
        return 1

    def fit(self, examples: Examples) -> None:
        self.fit_counts(np.bincount(examples.clicks, minlength=self.item_count))

    def fit_counts(self, clicks: np.ndarray) -> None:
        """Rank the items by these counts. Items beyond `clicks` are unknown, and get -inf."""
        counts = torch.from_numpy(clicks)
        self.fallback[: len(counts)] = counts
        self.popularity[: len(counts)] = -counts.argsort(descending=True, stable=True).argsort()
        self.popularity[len(counts) :] = -math.inf

    def score(self, prefixes: Prefixes) -> Tensor:
        scores = self.popularity.repeat(len(prefixes.lengths), 1)
        self.promote(scores, prefixes)
        return scores

    def promote(self, scores: Tensor, prefixes: Prefixes) -> None:
        """Subclasses give their own candidates scores above 0, and popular items fill the rest."""
