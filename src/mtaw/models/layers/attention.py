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
        self.key = nn.Linear(dimension, dimension)  # callers apply it early, to avoid repeated work
        self.query = nn.Linear(query_dimension or dimension, dimension)
        self.weigh = nn.Linear(dimension, 1, bias=False)

    def forward(self, keys: Tensor, query: Tensor, values: Tensor, counted: Tensor) -> Tensor:
        """Keys and values are [B, T, d], the query [B, 1, d], the mask [B, T]. Returns [B, d]."""
        weights = self.weigh(torch.sigmoid(keys + self.query(query))) * counted[..., None]
        return (weights * values).sum(dim=1)


class PositionalReadout(nn.Module):
    """Soft attention over the clicks and their positions, with the clicks' mean as the query."""

    def __init__(self, dimension: int, window: int, counted: str) -> None:
        super().__init__()
        d, self.counted = dimension, counted
        self.attention = SoftAttention(d)
        if self.counted != "none":
            self.positions = embedding(window, d)
            self.from_click, self.from_position = nn.Linear(d, d), nn.Linear(d, d, bias=False)

    def forward(self, states: Tensor, prefixes: Prefixes) -> Tensor:
        placed = states
        if self.counted != "none":  # tanh(W [click, position]), with W applied once per position
            by_position = self.from_position(self.positions.weight)
            positions = nn.functional.embedding(prefixes.positions(self.counted), by_position)
            placed = torch.tanh(self.from_click(states) + positions)
        keys = self.attention.key(placed)
        return self.attention(keys, prefixes.mean(states), states, prefixes.is_click())


class SelfAttention(nn.Module):
    """A pre-norm Transformer block with one attention head."""

    def __init__(self, dimension: int, dropout: float) -> None:
        super().__init__()
        d = dimension
        self.query, self.key, self.value = nn.Linear(d, d), nn.Linear(d, d), nn.Linear(d, d)
        self.feed_forward = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
        self.first_norm, self.second_norm = nn.LayerNorm(d), nn.LayerNorm(d)
        self.dropout = Dropout(dropout)

    def forward(self, query_states: Tensor, states: Tensor, visible: Tensor) -> Tensor:
        """New states for `query_states`, which is `states` or a subset, attending to `states`."""
        normed = self.first_norm(states)
        queries = self.query(normed if query_states is states else self.first_norm(query_states))
        logits = queries @ self.key(normed).mT / math.sqrt(states.shape[-1])
        weights = logits.masked_fill(~visible, -math.inf).softmax(dim=-1)
        query_states = query_states + self.dropout(weights @ self.value(normed))
        return query_states + self.dropout(self.feed_forward(self.second_norm(query_states)))
