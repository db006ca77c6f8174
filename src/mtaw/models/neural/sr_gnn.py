"""SR-GNN, from Wu et al., "Session-based Recommendation with Graph Neural Networks", AAAI 2019.

Deviations:
- A transition that a prefix repeats is one edge.
- The items' embeddings may have dropout, and every linear layer has a bias.
"""

import torch
from torch import Tensor

from mtaw.models.base import SoftmaxModel
from mtaw.models.config import ModelConfig
from mtaw.models.layers.attention import SoftAttention, embedding
from mtaw.models.layers.regularisation import Dropout, Linear
from mtaw.models.layers.session_graph import GatedGraph, SessionGraphs
from mtaw.models.prefixes import Prefixes


class SRGNN(SoftmaxModel):
    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = embedding(item_count, d)
        self.graph = GatedGraph(d)
        self.attention = SoftAttention(d)
        self.hybrid = Linear(2 * d, d)
        self.input_dropout = Dropout(config.input_dropout)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        graphs = SessionGraphs.of(prefixes, self.item_count)
        nodes = self.input_dropout(self.items(graphs.items))
        for _ in range(self.config.layers):
            nodes = self.graph(nodes, graphs)
        clicks, keys = graphs.at_clicks(nodes), graphs.at_clicks(self.attention.key(nodes))
        local = prefixes.at_last_click(clicks)
        overall = self.attention(keys, local, clicks, prefixes.is_click())
        return self.hybrid(torch.cat([local.squeeze(1), overall], dim=1))
