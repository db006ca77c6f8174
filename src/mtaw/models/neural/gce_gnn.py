"""GCE-GNN, from Wang et al., "Global Context Enhanced Graph Neural Networks for Session-based
Recommendation", SIGIR 2020.

Deviations:
- An edge of the global graph is weighed by the logarithm of its count, so that the counts of
  popular items do not saturate the attention. An item is not its own neighbour.
- The readout sums the clicks' own vectors, and positions only steer its attention.
- Every linear layer has a bias.

Shapes: U nodes, E edges, d dimensions.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from scipy.sparse import diags_array
from torch import Tensor, nn

from mtaw.config import limited
from mtaw.data.examples import Examples
from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.attention import PositionalReadout
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder, embedding
from mtaw.models.layers.session_graph import SessionGraphs
from mtaw.models.layers.sparse import SparseRows, transitions
from mtaw.models.prefixes import Prefixes

SLOPE = 0.2  # of the leaky ReLUs


def attend(logits: Tensor, values: Tensor, receivers: Tensor, node_count: int) -> Tensor:
    """[U, d]: each node's sum of its incoming edges' values, weighted by a softmax of `logits`."""
    peaks = logits.new_full((node_count,), -math.inf)
    peaks.scatter_reduce_(0, receivers, logits.detach(), "amax")
    weights = (logits - peaks[receivers]).exp()
    totals = weights.new_zeros(node_count).index_add_(0, receivers, weights)
    shares = weights / totals.index_select(0, receivers)
    return values.new_zeros(node_count, values.shape[1]).index_add_(
        0, receivers, shares[:, None] * values
    )


class SessionLevel(nn.Module):
    """Attention along the prefix's edges, with a vector for each kind: self, in, out and both."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.kinds = embedding(4, dimension)

    def forward(self, nodes: Tensor, graphs: SessionGraphs) -> Tensor:
        count, sources, targets = len(nodes), graphs.sources, graphs.targets
        incoming, outgoing = targets * count + sources, sources * count + targets
        loops = torch.arange(count, device=nodes.device) * (count + 1)
        edges = torch.cat([loops, incoming, outgoing]).unique()
        receivers, senders = edges // count, edges % count
        kinds = torch.isin(edges, incoming) + 2 * torch.isin(edges, outgoing)
        sent = nodes.index_select(0, senders)
        pairs = nodes.index_select(0, receivers) * sent
        logits = (pairs @ self.kinds.weight.T).gather(1, (kinds * (receivers != senders))[:, None])
        return attend(F.leaky_relu(logits.squeeze(1), SLOPE), sent, receivers, count)


class GlobalHop(nn.Module):
    """One hop on the global graph: each item attends to its neighbours, given the session."""

    def __init__(self, dimension: int, dropout: float) -> None:
        super().__init__()
        d = dimension
        self.from_affinity, self.from_count = nn.Linear(d, d), nn.Linear(1, d, bias=False)
        self.weigh = nn.Linear(d, 1, bias=False)
        self.combine = nn.Sequential(nn.Linear(2 * d, d), nn.ReLU())
        self.dropout = Dropout(dropout)

    def forward(
        self, nodes: Tensor, neighbours: Tensor, owners: Tensor, counts: Tensor, sessions: Tensor
    ) -> Tensor:
        """Every argument except `nodes` has a row for each edge."""
        hidden = self.from_affinity(sessions * neighbours)
        hidden = hidden.addmm(counts.log()[:, None], self.from_count.weight.T)
        logits = self.weigh(F.leaky_relu(hidden, SLOPE, inplace=True)).squeeze(1)
        around = attend(logits, neighbours, owners, len(nodes))
        return self.combine(self.dropout(torch.cat([nodes, around], dim=1)))


class GCEGNN(SoftmaxModel):
    @dataclass(frozen=True)
    class Config(SoftmaxModel.Config):
        layers: int = limited(1, ge=1, le=8)
        neighbours: int = limited(100, ge=1, le=5000)
        reach: int = limited(10, ge=1, le=100)
        positions: Literal["from_last", "from_first", "none"] = "from_last"
        dropout: float = limited(0, ge=0, le=0.9)
        graph_dropout: float = limited(0, ge=0, le=0.9)

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = ItemEncoder(item_count, d)
        self.global_graph = SparseRows(item_count)
        self.hops = nn.ModuleList(GlobalHop(d, config.graph_dropout) for _ in range(config.layers))
        self.session_level = SessionLevel(d)
        self.readout = PositionalReadout(config.dimension, config.window, config.positions)
        self.dropout = Dropout(config.dropout)

    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        following = transitions(examples, self.item_count, [1] * self.config.reach)
        others = following - diags_array(following.diagonal())
        self.global_graph.hold(others + others.T, largest=self.config.neighbours)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        graphs = SessionGraphs.of(prefixes, self.item_count)
        nodes = self.items(graphs.items)
        sessions = prefixes.mean(graphs.at_clicks(nodes)).squeeze(1)
        local = self.session_level(nodes, graphs)
        overall = self.global_level(nodes, graphs, sessions)
        return self.readout(graphs.at_clicks(self.dropout(local) + self.dropout(overall)), prefixes)

    def global_level(self, nodes: Tensor, graphs: SessionGraphs, sessions: Tensor) -> Tensor:
        """Collect the items' neighbours hop by hop, then aggregate them from the outside in."""
        rings, edges, items, prefixes = [nodes], [], graphs.items, graphs.owners
        for _ in self.hops:
            owners, items, counts = self.global_graph(items)
            prefixes = prefixes[owners]
            rings.append(self.items(items))
            edges.append((owners, counts, sessions.index_select(0, prefixes)))
        for hop in self.hops:
            rings = [hop(rings[i], rings[i + 1], *edges[i]) for i in range(len(rings) - 1)]
        return rings[0]
