"""STAMP, from Liu et al., "STAMP: Short-Term Attention/Memory Priority Model for Session-based
Recommendation", KDD 2018.

Deviations:
- No sigmoid comes before the softmax: logits between 0 and 1 would leave it nearly uniform.
- The items' embeddings may have dropout.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mtaw.config import limited
from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.attention import SoftAttention
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.prefixes import Prefixes


class STAMP(SoftmaxModel):
    @dataclass(frozen=True)
    class Config(SoftmaxModel.Config):
        input_dropout: float = limited(0.3, ge=0, le=0.9)

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = ItemEncoder(item_count, d)
        self.attention = SoftAttention(d, query_dimension=2 * d)
        self.general_interest, self.current_interest = nn.Linear(d, d), nn.Linear(d, d)
        self.input_dropout = Dropout(config.input_dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        clicks = self.input_dropout(self.items(prefixes.items))
        last = prefixes.at_last_click(clicks)
        query = torch.cat([last, prefixes.mean(clicks)], dim=-1)
        memory = self.attention(self.attention.key(clicks), query, clicks, prefixes.is_click())
        return self.general_interest(memory).tanh() * self.current_interest(last.squeeze(1)).tanh()
