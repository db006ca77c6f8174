"""GC-SAN, from Xu et al., "Graph Contextualized Self-Attention Network for Session-based
Recommendation", IJCAI 2019.

Deviations:
- The self-attention blocks have layer norms, and a residual around the attention too.
- There is one block by default, where the paper stacks several.
- A transition that a prefix repeats is one edge, and the items' embeddings may have dropout.
"""

from torch import Tensor, nn

from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.attention import SelfAttention
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.layers.session_graph import GatedGraph, SessionGraphs
from mtaw.models.neural.config import LayeredConfig
from mtaw.models.prefixes import Prefixes

ATTENTION_SHARE = 0.6  # the paper's ω; the rest is the last click's node


class GCSAN(SoftmaxModel):
    Config = LayeredConfig

    def __init__(self, config: LayeredConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = ItemEncoder(item_count, d)
        self.graph = GatedGraph(d)
        self.blocks = nn.ModuleList(SelfAttention(d, config.dropout) for _ in range(config.layers))
        self.layer_norm = nn.LayerNorm(d)
        self.input_dropout = Dropout(config.input_dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        graphs = SessionGraphs.of(prefixes, self.item_count)
        nodes = self.graph(self.input_dropout(self.items(graphs.items)), graphs)
        states = clicks = graphs.at_clicks(nodes)
        visible = prefixes.is_click()[:, None]  # every click sees the whole prefix
        *lower_blocks, top_block = self.blocks
        for block in lower_blocks:
            states = block(states, states, visible)
        attended = self.layer_norm(top_block(prefixes.at_last_click(states), states, visible))
        return prefixes.at_last_click(clicks).lerp(attended, ATTENTION_SHARE).squeeze(1)
