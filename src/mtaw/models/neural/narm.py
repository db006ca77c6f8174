"""NARM, from Li et al., "Neural Attentive Session-based Recommendation", CIKM 2017.

Deviations:
- One GRU serves the global and the local encoder.
- Items have as many dimensions as the GRU, not half as many.
- The attention's projections and the bilinear decoder have biases.
"""

import torch
from torch import Tensor, nn

from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.attention import SoftAttention
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.neural.config import LayeredConfig
from mtaw.models.prefixes import Prefixes


class NARM(SoftmaxModel):
    Config = LayeredConfig

    is_causal = True

    def __init__(self, config: LayeredConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = ItemEncoder(item_count, d)
        self.gru = nn.GRU(d, d, config.layers, batch_first=True)
        self.attention = SoftAttention(d)
        self.bilinear = nn.Linear(2 * d, d)
        self.input_dropout, self.dropout = Dropout(config.input_dropout), Dropout(config.dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        states, _ = self.gru(self.input_dropout(self.items(prefixes.items)))
        behaviour = prefixes.at_last_click(states)
        keys, values = prefixes.by_prefix(self.attention.key(states)), prefixes.by_prefix(states)
        purpose = self.attention(keys, behaviour, values, prefixes.is_click())
        return self.bilinear(self.dropout(torch.cat([behaviour.squeeze(1), purpose], dim=1)))
