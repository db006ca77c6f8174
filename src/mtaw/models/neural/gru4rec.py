"""GRU4Rec, from Hidasi et al., "Session-based Recommendations with Recurrent Neural Networks",
ICLR 2016.

Deviations, the first two of which follow Hidasi and Karatzoglou, CIKM 2018:
- One item table serves the input and the output.
- The loss is a softmax, not TOP1 or BPR.
- Gradients flow through the whole window, not one step of session-parallel batches.
- The optimiser is Adam, and items have no bias.
"""

from torch import Tensor, nn

from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.neural.config import LayeredConfig
from mtaw.models.prefixes import Prefixes


class GRU4Rec(SoftmaxModel):
    Config = LayeredConfig

    is_causal = True

    def __init__(self, config: LayeredConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = ItemEncoder(item_count, d)
        self.gru = nn.GRU(d, d, config.layers, batch_first=True)
        self.input_dropout, self.dropout = Dropout(config.input_dropout), Dropout(config.dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        states, _ = self.gru(self.input_dropout(self.items(prefixes.items)))
        return self.dropout(prefixes.at_last_click(states).squeeze(1))
