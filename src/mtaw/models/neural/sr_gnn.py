"""SR-GNN, from Wu et al., "Session-based Recommendation with Graph Neural Networks", AAAI 2019.

Deviations:
- A transition that a prefix repeats is one edge.
- The items' embeddings may have dropout, and every linear layer has a bias.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mtaw.config import limited
from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.attention import SoftAttention
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.layers.session_graph import GatedGraph, SessionGraphs
from mtaw.models.prefixes import Prefixes


class SRGNN(SoftmaxModel):
    @dataclass(frozen=True)
    class Config(SoftmaxModel.Config):
        layers: int = limited(1, ge=1, le=8)
        input_dropout: float = limited(0.3, ge=0, le=0.9)

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = ItemEncoder(item_count, d)
        self.graph = GatedGraph(d)
        self.attention = SoftAttention(d)
        self.hybrid = nn.Linear(2 * d, d)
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
