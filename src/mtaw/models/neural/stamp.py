"""STAMP, from Liu et al., "STAMP: Short-Term Attention/Memory Priority Model for Session-based
Recommendation", KDD 2018.

Deviations:
- No sigmoid comes before the softmax: logits between 0 and 1 would leave it nearly uniform.
- The items' embeddings may have dropout.
"""

import torch
from torch import Tensor

from mtaw.models.base import SoftmaxModel
from mtaw.models.config import ModelConfig
from mtaw.models.layers.attention import SoftAttention, embedding
from mtaw.models.layers.regularisation import Dropout, Linear
from mtaw.models.prefixes import Prefixes


class STAMP(SoftmaxModel):
    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = embedding(item_count, d)
        self.attention = SoftAttention(d, query_dimension=2 * d)
        self.general_interest, self.current_interest = Linear(d, d), Linear(d, d)
        self.input_dropout = Dropout(config.input_dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        clicks = self.input_dropout(self.items(prefixes.items))
        last = prefixes.at_last_click(clicks)
        query = torch.cat([last, prefixes.mean(clicks)], dim=-1)
        memory = self.attention(self.attention.key(clicks), query, clicks, prefixes.is_click())
        return self.general_interest(memory).tanh() * self.current_interest(last.squeeze(1)).tanh()
