"""MTAW, from Ouyang et al., "Mining Interest Trends and Adaptively Assigning Sample Weight for
Session-based Recommendation", SIGIR 2023. Eq. 7 is in `mtaw.training.objectives`.

It departs from the paper in one way: the cosines of Eq. 6 are multiplied by `model.scale`.
docs/method.md gives the reason, and our choices where the paper is silent.

Shapes: B prefixes, T clicks, N items, d dimensions.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from mtaw.config import limited
from mtaw.models.base import SoftmaxModel
from mtaw.models.layers.basic import Dropout, unit_length
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.prefixes import Prefixes


def attention_weights(queries: Tensor, states: Tensor, mask: Tensor) -> Tensor:
    logits = queries @ states.transpose(1, 2) / math.sqrt(states.shape[2])
    return (logits + mask).softmax(dim=2)


def attention(queries: Tensor, states: Tensor, mask: Tensor) -> Tensor:
    """Eq. 2, with `states` as both the keys and the values."""
    return attention_weights(queries, states, mask) @ states


class MTAW(SoftmaxModel):
    @dataclass(frozen=True)
    class Config(SoftmaxModel.Config):
        positions: Literal["from_last", "from_first", "none"] = "from_last"
        input_residual: bool = True
        enhance_interests: bool = True
        initial_gain: float = limited(1, gt=0, le=10)
        scale: float = limited(14, gt=0, le=40)
        input_dropout: float = limited(0.3, ge=0, le=0.9)
        interest_dropout: float = limited(0.5, ge=0, le=0.9)
        item_dropout: float = limited(0.2, ge=0, le=0.5)
        retrieval: Literal["auto", "exact", "approximate"] = "auto"

    has_bounded_logits = is_exportable = True

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.is_causal = config.positions != "from_last"
        self.items = ItemEncoder(item_count, d)
        nn.init.normal_(self.items.ids.weight, std=0.1)
        if config.positions != "none":
            self.positions = nn.Embedding(config.window, d)
            nn.init.normal_(self.positions.weight, std=0.02)
        self.query = nn.Sequential(nn.Linear(d, d), nn.ReLU())
        self.feed_forward = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
        for weight in self.feed_forward[-1].parameters():  # the block starts as a no-op
            nn.init.zeros_(weight)
        self.layer_norm = nn.LayerNorm(d)
        nn.init.constant_(self.layer_norm.weight, config.initial_gain)
        self.input_dropout = Dropout(config.input_dropout)
        self.interest_dropout = Dropout(config.interest_dropout)
        self.item_dropout = Dropout(config.item_dropout)

    def embed(self, prefixes: Prefixes) -> Tensor:
        """Eq. 1: [B, T, d]."""
        clicks = self.items(prefixes.items)
        if self.config.positions != "none":
            clicks = clicks + self.positions(prefixes.positions(self.config.positions))
        return self.input_dropout(clicks)

    def attention_masks(self, prefixes: Prefixes) -> tuple[Tensor, ...]:
        """[T, T] for Eq. 3 and for Eq. 5: a click attends to itself and to those before it."""
        causal = torch.where(prefixes.distances() < 0, -math.inf, 0.0)
        return causal, causal

    def track_interests(self, clicks: Tensor, mask: Tensor) -> Tensor:
        """Eq. 3 and 4: the instant interest at each click. [B, T, d]."""
        attended = attention(self.query(clicks), clicks, mask)
        residual = attended + clicks if self.config.input_residual else attended
        return self.layer_norm(residual + self.interest_dropout(self.feed_forward(attended)))

    def enhance_interests(self, interests: Tensor, prefixes: Prefixes, mask: Tensor) -> Tensor:
        """Eq. 5: the last interest attends over all of them. [B, 1, d]."""
        if not self.config.enhance_interests:
            return prefixes.at_last_click(interests)
        if prefixes.rows is not None:  # nearly every click is then the last of some prefix
            return prefixes.at_last_click(attention(interests, interests, mask))
        of_last_click = mask.index_select(0, prefixes.lengths - 1).unsqueeze(1)
        return attention(prefixes.at_last_click(interests), interests, of_last_click)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        """The session's side of Eq. 6."""
        tracking, enhancing = self.attention_masks(prefixes)
        interests = self.track_interests(self.embed(prefixes), tracking)
        session = self.enhance_interests(interests, prefixes, enhancing).flatten(1)
        return self.config.scale * unit_length(session)

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        """The items' side of Eq. 6."""
        return self.item_dropout(unit_length(self.items(items)))
