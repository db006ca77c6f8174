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
from mtaw.models.config import ModelConfig
from mtaw.models.layers.attention import embedding
from mtaw.models.layers.regularisation import Dropout
from mtaw.models.prefixes import Prefixes


class GRU4Rec(SoftmaxModel):
    takes_nested_prefixes = True

    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = embedding(item_count, d)
        self.gru = nn.GRU(d, d, config.layers, batch_first=True)
        self.input_dropout, self.dropout = Dropout(config.input_dropout), Dropout(config.dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        states, _ = self.gru(self.input_dropout(self.items(prefixes.items)))
        return self.dropout(prefixes.at_last_click(states).squeeze(1))
