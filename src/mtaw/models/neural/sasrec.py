"""SASRec, from Kang and McAuley, "Self-Attentive Sequential Recommendation", ICDM 2018.

Deviations:
- The loss is a softmax, not a binary loss with one negative.
- Positions count from the window's first click, where the paper pads on the left. A session's
  length would otherwise leak to each of its prefixes how many clicks remain.
"""

from torch import Tensor, nn

from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.attention import SelfAttention
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder, embedding
from mtaw.models.neural.config import LayeredConfig
from mtaw.models.prefixes import Prefixes


class SASRec(SoftmaxModel):
    Config = LayeredConfig

    is_causal = True

    def __init__(self, config: LayeredConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items, self.positions = ItemEncoder(item_count, d), embedding(config.window, d)
        self.blocks = nn.ModuleList(SelfAttention(d, config.dropout) for _ in range(config.layers))
        self.layer_norm = nn.LayerNorm(d)
        self.input_dropout = Dropout(config.input_dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        # Scaled as in the Transformer, so that the blocks' outputs do not drown the items.
        clicks = self.items(prefixes.items) * self.config.dimension**0.5
        states = self.input_dropout(clicks + self.positions(prefixes.clicks_before()))
        for block in self.blocks:
            states = block(states, states, prefixes.distances() >= 0)
        return self.layer_norm(prefixes.at_last_click(states).squeeze(1))
