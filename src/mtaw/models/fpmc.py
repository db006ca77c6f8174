"""FPMC, from Rendle et al., "Factorizing Personalized Markov Chains for Next-Basket
Recommendation", WWW 2010.

Deviations:
- Sessions are anonymous, so there is no user term, and a basket is one click.
- The loss is a softmax, not BPR.
"""

from torch import Tensor

from mtaw.models.base import SoftmaxModel
from mtaw.models.blocks import embedding
from mtaw.models.config import ModelConfig
from mtaw.models.layers import Dropout
from mtaw.models.prefixes import Prefixes


class FPMC(SoftmaxModel):
    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        # An item's row is its vector as the last click, and then as the next one.
        self.items = embedding(item_count, 2 * config.dimension)
        self.dropout = Dropout(config.input_dropout)

    @property
    def window(self) -> int:
        return 1

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        return self.dropout(self.items(prefixes.items[:, 0])[:, : self.config.dimension])

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        return super().item_vectors(items)[:, self.config.dimension :]
