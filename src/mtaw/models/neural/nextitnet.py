"""NextItNet, from Yuan et al., "A Simple Convolutional Generative Network for Next Item
Recommendation", WSDM 2019, with its residual block (b).

Deviations:
- One item table serves the input and the output, as the parameter count in MTAW's Table 3 implies.
- A layer norm comes before the softmax, and the input and the output may have dropout.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.neural.config import LayeredConfig
from mtaw.models.prefixes import Prefixes

KERNEL_WIDTH = 3


class CausalConvolution(nn.Module):
    """A dilated causal convolution, written as a linear layer, then a layer norm and a ReLU."""

    def __init__(self, dimension: int, dilation: int, gain: float = 1) -> None:
        super().__init__()
        self.lags = range(0, KERNEL_WIDTH * dilation, dilation)
        self.kernel = nn.Linear(KERNEL_WIDTH * dimension, dimension)
        self.layer_norm = nn.LayerNorm(dimension)
        nn.init.constant_(self.layer_norm.weight, gain)

    def forward(self, states: Tensor) -> Tensor:
        earlier = [F.pad(states, (0, 0, lag, 0))[:, : states.shape[1]] for lag in self.lags]
        return self.layer_norm(self.kernel(torch.cat(earlier, dim=-1))).relu()


class NextItNet(SoftmaxModel):
    Config = LayeredConfig

    is_causal = True

    def __init__(self, config: LayeredConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = ItemEncoder(item_count, d)
        # The convolutions' dilations cycle through 1, 2, 4 and 8, two in each block.
        dilations = [4 ** (block % 2) for block in range(config.layers)]
        gain = 1 / d**0.5  # small, so the blocks do not swamp the item embeddings at first
        self.blocks = nn.ModuleList(
            nn.Sequential(CausalConvolution(d, step), CausalConvolution(d, 2 * step, gain))
            for step in dilations
        )
        self.layer_norm = nn.LayerNorm(d)
        self.input_dropout, self.dropout = Dropout(config.input_dropout), Dropout(config.dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        states = self.input_dropout(self.items(prefixes.items))
        for block in self.blocks:
            states = states + block(states)
        return self.dropout(self.layer_norm(prefixes.at_last_click(states).squeeze(1)))
