"""The attention layers that several baselines share.

Shapes: B prefixes, T clicks, d dimensions.
"""

import math

import torch
from torch import Tensor, nn

from mtaw.models.layers.basic import Dropout
from mtaw.models.layers.items import embedding
from mtaw.models.prefixes import Prefixes


class SoftAttention(nn.Module):
    """The sum of the values, each times q · sigmoid(key + W query), with no softmax."""

    def __init__(self, dimension: int, query_dimension: int | None = None) -> None:
        super().__init__()
        self.key = nn.Linear(dimension, dimension)  # callers apply it where it repeats least
        self.query = nn.Linear(query_dimension or dimension, dimension)
        self.weigh = nn.Linear(dimension, 1, bias=False)

    def forward(self, keys: Tensor, query: Tensor, values: Tensor, counted: Tensor) -> Tensor:
        """[B, T, d], [B, 1, d], [B, T, d] and a mask of [B, T], to [B, d]."""
        weights = self.weigh(torch.sigmoid(keys + self.query(query))) * counted[..., None]
        return (weights * values).sum(dim=1)


class PositionalReadout(nn.Module):
    """Soft attention over the clicks with their positions, asked by the clicks' mean."""

    def __init__(self, dimension: int, window: int, counted: str) -> None:
        super().__init__()
        d, self.counted = dimension, counted
        self.attention = SoftAttention(d)
        if self.counted != "none":
            self.positions = embedding(window, d)
            self.from_click, self.from_position = nn.Linear(d, d), nn.Linear(d, d, bias=False)

    def forward(self, states: Tensor, prefixes: Prefixes) -> Tensor:
        placed = states
        if self.counted != "none":  # tanh(W [click, position]), with the positions' part done once
            by_position = self.from_position(self.positions.weight)
            positions = nn.functional.embedding(prefixes.positions(self.counted), by_position)
            placed = torch.tanh(self.from_click(states) + positions)
        keys = self.attention.key(placed)
        return self.attention(keys, prefixes.mean(states), states, prefixes.is_click())


class SelfAttention(nn.Module):
    """A Transformer block with one head, which normalises what enters each of its two parts."""

    def __init__(self, dimension: int, dropout: float) -> None:
        super().__init__()
        d = dimension
        self.query, self.key, self.value = nn.Linear(d, d), nn.Linear(d, d), nn.Linear(d, d)
        self.feed_forward = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
        self.first_norm, self.second_norm = nn.LayerNorm(d), nn.LayerNorm(d)
        self.dropout = Dropout(dropout)

    def forward(self, asking: Tensor, states: Tensor, visible: Tensor) -> Tensor:
        """New states for `asking`, which is `states` or some of them."""
        normed = self.first_norm(states)
        queries = self.query(normed if asking is states else self.first_norm(asking))
        logits = queries @ self.key(normed).mT / math.sqrt(states.shape[-1])
        weights = logits.masked_fill(~visible, -math.inf).softmax(dim=-1)
        asking = asking + self.dropout(weights @ self.value(normed))
        return asking + self.dropout(self.feed_forward(self.second_norm(asking)))
