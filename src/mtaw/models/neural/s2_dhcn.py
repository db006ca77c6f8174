"""S²-DHCN, from Xia et al., "Self-Supervised Hypergraph Convolutional Networks for Session-based
Recommendation", AAAI 2021.

As in the authors' code, the line graph joins the prefixes of one training batch. It serves the
self-supervised task alone, so no score depends on a batch.

Deviations:
- The readout sums the clicks' own vectors, and positions only steer its attention, as in that code.
- The items' embeddings may have dropout, and every linear layer has a bias.

Shapes: B prefixes, S training sessions, N items, d dimensions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.config import limited
from mtaw.data.examples import Examples
from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.attention import PositionalReadout
from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.layers.sparse import SparseRows, clicks_by_session, ranges
from mtaw.models.prefixes import Prefixes


class Hypergraph(nn.Module):
    """Each training session is a hyperedge. A layer averages items into sessions, and back."""

    def __init__(self, item_count: int, layers: int) -> None:
        super().__init__()
        self.layers, self.items_of, self.sessions_of = layers, SparseRows(), SparseRows(item_count)

    def forward(self, table: Tensor) -> Tensor:
        """[N, d]: the mean of the table and of each layer's output."""
        total = table.clone()
        for _ in range(self.layers):
            for rows in (self.items_of, self.sessions_of):
                table = rows.times(table)
            total += table
        return total.div_(self.layers + 1)


class Convolve(torch.autograd.Function):
    """Hypergraph convolution. With D the items' degrees, a layer's matrix M has transpose D M D⁻¹,
    so the backward pass can reuse the forward pass.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, graph: Hypergraph) -> Tensor:
        ctx.graph = graph
        return graph(table.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        degrees = ctx.graph.sessions_of.starts.diff().clamp(min=1)[:, None]
        return ctx.graph(gradient.to_dense() / degrees).mul_(degrees), None


def line_graph(groups: Sequence[Prefixes]) -> Tensor:
    """[B, B], sparse: the Jaccard similarities of the prefixes, with rows that sum to 1."""
    items = torch.cat([prefixes.items[prefixes.is_click()] for prefixes in groups])
    lengths = torch.cat([prefixes.lengths for prefixes in groups])
    count = len(lengths)
    members = (items * count + torch.repeat_interleave(lengths)).unique()  # by item, then prefix
    items, rows = members // count, members % count
    firsts, stops = (torch.searchsorted(items, items, right=right) for right in (False, True))
    left, right = ranges(firsts, stops)  # all pairs of members with the same item
    pairs, shared = (rows[left] * count + rows[right]).unique(return_counts=True)
    ends, sizes = torch.stack([pairs // count, pairs % count]), torch.bincount(rows)
    jaccard = shared / (sizes[ends].sum(dim=0) - shared)
    weights = jaccard / torch.bincount(ends[0], jaccard)[ends[0]]
    return torch.sparse_coo_tensor(
        ends, weights, (count, count), is_coalesced=True, check_invariants=False
    )


class S2DHCN(SoftmaxModel):
    @dataclass(frozen=True)
    class Config(SoftmaxModel.Config):
        layers: int = limited(1, ge=1, le=8)
        positions: Literal["from_last", "from_first", "none"] = "from_last"
        input_dropout: float = limited(0.3, ge=0, le=0.9)

    mixes_the_item_table = True

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        self.items = ItemEncoder(item_count, config.dimension)
        self.hypergraph = Hypergraph(item_count, config.layers)
        self.readout = PositionalReadout(config.dimension, config.window, config.positions)
        self.input_dropout = Dropout(config.input_dropout)

    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        present = clicks_by_session(examples, self.item_count).sign()
        graph = self.hypergraph
        for rows, matrix in [(graph.items_of, present), (graph.sessions_of, present.T)]:
            rows.hold(matrix / matrix.sum(axis=1).clip(min=1)[:, None])

    def refresh(self) -> None:
        self._convolved = Convolve.apply(self.items(), self.hypergraph)

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        if items is None:
            return self._convolved
        return F.embedding(items, self._convolved, sparse=True)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        """The hypergraph channel."""
        return self.readout(self.input_dropout(self.item_vectors(prefixes.items)), prefixes)

    def self_supervised_losses(self, groups: Sequence[Prefixes], sessions: Tensor) -> Tensor:
        """The two channels' contrastive loss. Shuffling rows and columns gives the negatives."""
        rows, columns = (torch.randperm(size, device=sessions.device) for size in sessions.shape)
        shuffled = sessions.index_select(0, rows).index_select(1, columns)
        second_view = self.second_view(groups)
        real, false = ((first * second_view).sum(dim=1) for first in (sessions, shuffled))
        # The authors sum over batches of 100, so this factor keeps their loss weights valid here.
        return -100 * (F.logsigmoid(real) + F.logsigmoid(-false))

    def second_view(self, groups: Sequence[Prefixes]) -> Tensor:
        """The line graph channel."""
        layers = [torch.cat([p.mean(self.items(p.items)).squeeze(1) for p in groups])]
        graph = line_graph(groups)
        for _ in range(self.config.layers):
            layers.append(torch.sparse.mm(graph, layers[-1]))
        return torch.stack(layers).mean(dim=0)
