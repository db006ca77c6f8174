"""Each prefix as a graph of its distinct items, and the gated network that runs on such graphs.

Shapes: B prefixes, T clicks, U nodes and E edges in all the graphs, d dimensions.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from mtaw.models.prefixes import Prefixes


class SessionGraphs(NamedTuple):
    """A batch of session graphs, stored as one graph in which no two prefixes share a node."""

    items: Tensor  # [U]
    owners: Tensor  # [U]: each node's prefix
    clicked: Tensor  # [B, T]: each click's node
    sources: Tensor  # [E]: an edge joins a click to the next; a repeated transition is one edge
    targets: Tensor  # [E]

    @classmethod
    def of(cls, prefixes: Prefixes, item_count: int) -> Self:
        rows = torch.arange(len(prefixes.items), device=prefixes.items.device)[:, None]
        nodes, clicked = (rows * item_count + prefixes.items).unique(return_inverse=True)
        steps = (clicked[:, :-1] * len(nodes) + clicked[:, 1:])[prefixes.is_click()[:, 1:]]
        edges = steps.unique()
        ends = edges // len(nodes), edges % len(nodes)
        return cls(nodes % item_count, nodes // item_count, clicked, *ends)

    def at_clicks(self, states: Tensor) -> Tensor:
        """Gather the node states, [U, d], at each click: [B, T, d]."""
        return states.index_select(0, self.clicked.flatten()).unflatten(0, self.clicked.shape)


class GatedGraph(nn.Module):
    """A GRU cell updates each node from the mean of its predecessors and that of its successors."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        d = dimension
        self.incoming, self.outgoing = nn.Linear(d, d), nn.Linear(d, d)
        self.from_neighbours, self.from_self = nn.Linear(2 * d, 3 * d), nn.Linear(d, 3 * d)

    def forward(self, states: Tensor, graphs: SessionGraphs) -> Tensor:
        before = self.incoming(_mean_along(states, graphs.sources, graphs.targets))
        after = self.outgoing(_mean_along(states, graphs.targets, graphs.sources))
        messages = self.from_neighbours(torch.cat([before, after], dim=1)).chunk(3, dim=1)
        hidden = self.from_self(states).chunk(3, dim=1)
        reset, update = (torch.sigmoid(messages[gate] + hidden[gate]) for gate in (0, 1))
        return states.lerp(torch.tanh(messages[2] + reset * hidden[2]), update)


def _mean_along(states: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
    sums = torch.zeros_like(states).index_add_(0, receivers, states.index_select(0, senders))
    return sums / torch.bincount(receivers, minlength=len(states)).clamp(min=1)[:, None]
