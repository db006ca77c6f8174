"""SASRec, from Kang and McAuley, "Self-Attentive Sequential Recommendation", ICDM 2018.

Deviations:
- The loss is a softmax, not a binary loss with one negative.
- Positions count from the window's first click, where the paper pads on the left. A session's
  length would otherwise leak to each of its prefixes how many clicks remain.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from mtaw.config import limited
from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.attention import SelfAttention
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder, embedding
from mtaw.models.prefixes import Prefixes


class SASRec(SoftmaxModel):
    @dataclass(frozen=True)
    class Config(SoftmaxModel.Config):
        layers: int = limited(1, ge=1, le=8)
        input_dropout: float = limited(0.3, ge=0, le=0.9)
        dropout: float = limited(0, ge=0, le=0.9)

    is_causal = True

    def __init__(self, config: Config, item_count: int) -> None:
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
