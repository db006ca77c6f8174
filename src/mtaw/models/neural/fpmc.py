"""FPMC, from Rendle et al., "Factorizing Personalized Markov Chains for Next-Basket
Recommendation", WWW 2010: a term for the user's taste, and one for the last click.

Deviations:
- Sessions are anonymous, so the user's vector is the mean of the prefix's items in that term.
- A basket is one click, and the loss is a softmax, not BPR.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from mtaw.config import limited
from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.prefixes import Prefixes


class FPMC(SoftmaxModel):
    @dataclass(frozen=True)
    class Config(SoftmaxModel.Config):
        input_dropout: float = limited(0.3, ge=0, le=0.9)

    is_causal = True

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        # An item's row has three vectors: for taste, as the next click, and as the last click.
        self.items = ItemEncoder(item_count, 3 * config.dimension)
        self.dropout = Dropout(config.input_dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        tastes, _, as_last = self.items(prefixes.items).chunk(3, dim=-1)
        user = prefixes.mean(prefixes.by_prefix(tastes))
        return self.dropout(torch.cat([user, prefixes.at_last_click(as_last)], dim=-1).squeeze(1))

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        return super().item_vectors(items)[:, : 2 * self.config.dimension]
