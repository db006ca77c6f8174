"""All that a model is told: neither the targets nor anything about later clicks.

Shapes: B prefixes, T clicks in the longest of them, d dimensions.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor


class Prefixes(NamedTuple):
    items: Tensor  # [B, T], oldest first; a short row is padded with its own last click
    lengths: Tensor  # [B]
    columns: Mapping[str, Tensor] = {}  # the model's `event_columns`, each shaped like `items`
    # [B], when a causal model trains: the prefixes of one session then share a row of `items`.
    rows: Tensor | None = None

    def positions(self, counted: str) -> Tensor:
        return self.clicks_back().clamp(min=0) if counted == "from_last" else self.clicks_before()

    def clicks_before(self) -> Tensor:
        """[T]: 0 at a prefix's first click."""
        return torch.arange(self.items.shape[1], device=self.items.device)

    def clicks_back(self) -> Tensor:
        """[B, T]: 0 at a prefix's last click, 1 at the one before; negative at the padding."""
        return self.lengths.unsqueeze(1) - 1 - self.clicks_before()

    def distances(self) -> Tensor:
        """[T, T]: how far the column's click lies before the row's; negative for a later one."""
        steps = self.clicks_before()
        return steps.unsqueeze(1) - steps

    def at_last_click(self, states: Tensor) -> Tensor:
        """[B, T, d] to [B, 1, d]."""
        flat = states.flatten(0, 1)
        return flat.index_select(0, self._last_clicks()).unsqueeze(1)

    def dot(self, vectors: Tensor, states: Tensor) -> Tensor:
        """[B, T]: the product of each prefix's vector, [B, d], with its clicks' states."""
        if self.rows is None:
            return (states * vectors.unsqueeze(1)).sum(dim=2)
        # Each vector goes to its prefix's last click, which spares copying the states by prefix.
        placed = torch.zeros_like(states).flatten(0, 1).index_copy(0, self._last_clicks(), vectors)
        return self.at_last_click(placed.view_as(states) @ states.transpose(1, 2)).flatten(1)

    def by_prefix(self, states: Tensor) -> Tensor:
        """From a row for each row of `items`, to one for each prefix: [B, T, d]."""
        return states if self.rows is None else states.index_select(0, self.rows)

    def is_click(self) -> Tensor:
        """[B, T]: false at the padding."""
        return self.clicks_back() >= 0

    def mean(self, states: Tensor) -> Tensor:
        """[B, T, d] to [B, 1, d]."""
        return (self.is_click() / self.lengths[:, None])[:, None] @ states

    def _last_clicks(self) -> Tensor:
        """[B]: their places in the flattened `items`."""
        rows = self.rows
        if rows is None:
            rows = torch.arange(self.items.shape[0], device=self.items.device)
        return rows * self.items.shape[1] + self.lengths - 1
