"""All that a model is told: neither the targets nor anything about later clicks.

Shapes: B prefixes, T clicks in the longest of them, C clicks in all of them, d dimensions.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Prefixes(NamedTuple):
    """A row for each prefix."""

    items: Tensor  # [B, T], oldest first; a short row is filled up with its own last item
    lengths: Tensor  # [B]
    # [B], if the prefixes are nested: several then share the row of `items` that they begin.
    rows: Tensor | None = None

    def positions(self, counted: str) -> Tensor:
        return self.clicks_back().clamp(min=0) if counted == "from_last" else self.clicks_before()

    def clicks_before(self) -> Tensor:
        """[T]: 0 at a prefix's first click."""
        return torch.arange(self.items.shape[1], device=self.items.device)

    def clicks_back(self) -> Tensor:
        """[B, T]: 0 at a prefix's last click, 1 at the one before; negative at the filling."""
        return self.lengths[:, None] - 1 - self.clicks_before()

    def at_last_click(self, states: Tensor) -> Tensor:
        """[B, T, d] to [B, 1, d]."""
        rows = (
            torch.arange(states.shape[0], device=states.device) if self.rows is None else self.rows
        )
        places = rows * states.shape[1] + self.lengths - 1
        return states.flatten(0, 1).index_select(0, places)[:, None]

    def by_prefix(self, states: Tensor) -> Tensor:
        """From a row for each row of `items`, to one for each prefix: [B, T, d]."""
        return states if self.rows is None else states.index_select(0, self.rows)

    def is_click(self) -> Tensor:
        """[B, T]: false at the filling."""
        return self.clicks_back() >= 0

    def mean(self, states: Tensor) -> Tensor:
        """[B, T, d] to [B, 1, d]."""
        return (self.is_click() / self.lengths[:, None])[:, None] @ states

    def visible_from_each_click(self) -> "Tensor | Spans":
        """[T, T]: itself and the clicks before it."""
        return self.clicks_before() <= self.clicks_before()[:, None]

    def visible_from_last_click(self) -> "Tensor | Spans":
        """[B, 1, T]"""
        return self.is_click()[:, None]


def side_by_side(groups: list[Tensor], filling: float) -> Tensor:
    """[B, T]: the rows of all the groups, filled up to the widest."""
    if len(groups) == 1:
        return groups[0]
    width = max(rows.shape[1] for rows in groups)
    return torch.cat([F.pad(rows, (0, width - rows.shape[1]), value=filling) for rows in groups])


class Spans(NamedTuple):
    """Stands for a mask of visible clicks, among packed prefixes."""

    starts: Tensor  # [B + 1]
    from_each_click: bool


class PackedPrefixes(Prefixes):
    """The prefixes end to end, with no filling: [C] wherever `Prefixes` has [B, T].

    A model that asks only these methods, and attends through `fused`, can train on either form.
    """

    def clicks_before(self) -> Tensor:
        return torch.arange(len(self.items)) - self._starts()[:-1].repeat_interleave(self.lengths)

    def clicks_back(self) -> Tensor:
        return (
            self._starts()[1:].repeat_interleave(self.lengths) - 1 - torch.arange(len(self.items))
        )

    def at_last_click(self, states: Tensor) -> Tensor:
        return states.index_select(0, self._starts()[1:] - 1)[:, None]

    def visible_from_each_click(self) -> Spans:
        return Spans(self._starts(), from_each_click=True)

    def visible_from_last_click(self) -> Spans:
        return Spans(self._starts(), from_each_click=False)

    def _starts(self) -> Tensor:
        return F.pad(self.lengths.cumsum(0), (1, 0))
