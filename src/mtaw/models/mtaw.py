"""MTAW, from Ouyang et al., "Mining Interest Trends and Adaptively Assigning Sample Weight for
Session-based Recommendation", SIGIR 2023. Eq. 7 is in `mtaw.training.objectives`.

It departs from the paper in one way: the cosines of Eq. 6 are multiplied by `model.scale`.
docs/method.md gives the reason, and our choices where the paper is silent.

Shapes: B prefixes, T clicks, N items, d dimensions.
"""

import math

import torch
from torch import Tensor, nn

from mtaw.models import fused
from mtaw.models.base import SoftmaxModel
from mtaw.models.config import ModelConfig
from mtaw.models.layers.regularisation import MLP, Dropout, L2Norm
from mtaw.models.prefixes import Prefixes


@fused.also_on_spans
def attention(queries: Tensor, states: Tensor, visible: Tensor) -> Tensor:
    """Eq. 2, with `states` as both the keys and the values."""
    return attention_weights(queries, states, visible) @ states


def attention_weights(queries: Tensor, states: Tensor, visible: Tensor) -> Tensor:
    """`visible` is a mask, or a bias to add."""
    logits = queries @ states.mT / math.sqrt(states.shape[-1])
    if visible.is_floating_point():
        return (logits + visible).softmax(dim=-1)
    return logits.masked_fill(~visible, -math.inf).softmax(dim=-1)


class MTAW(SoftmaxModel):
    takes_packed_prefixes = has_bounded_logits = True

    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        d = config.dimension
        self.items = nn.Embedding(item_count, d)
        self.positions = nn.Embedding(config.window, d)
        self.query = MLP(nn.Linear(d, d), nn.ReLU())
        self.feed_forward = MLP(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
        self.layer_norm = nn.LayerNorm(d)
        self.input_dropout = Dropout(config.input_dropout)
        self.interest_dropout = Dropout(config.interest_dropout)
        self.session_norm = L2Norm()
        self.item_norm = L2Norm(dropout=config.item_dropout)
        nn.init.normal_(self.items.weight, std=0.1)
        nn.init.normal_(self.positions.weight, std=0.02)
        nn.init.constant_(self.layer_norm.weight, config.initial_gain)
        for weight in self.feed_forward[-1].parameters():  # the block starts as a no-op
            nn.init.zeros_(weight)

    def embed(self, prefixes: Prefixes) -> Tensor:
        """Eq. 1: [B, T, d]."""
        clicks = self.items(prefixes.items)
        if self.config.positions != "none":
            clicks = clicks + self.positions(prefixes.positions(self.config.positions))
        return self.input_dropout(clicks)

    def track_interests(self, clicks: Tensor, prefixes: Prefixes) -> Tensor:
        """Eq. 3 and 4: the instant interest at each click, from the clicks up to it. [B, T, d]."""
        attended = attention(self.query(clicks), clicks, prefixes.visible_from_each_click())
        return self.refine(attended, clicks)

    def refine(self, attended: Tensor, clicks: Tensor) -> Tensor:
        """Eq. 4."""
        residual = attended + clicks if self.config.input_residual else attended
        return self.layer_norm(residual + self.interest_dropout(self.feed_forward(attended)))

    def enhance_interests(self, interests: Tensor, prefixes: Prefixes) -> Tensor:
        """Eq. 5: the last interest attends over all of them. [B, d]."""
        last = prefixes.at_last_click(interests)
        if not self.config.enhance_interests:
            return last.squeeze(1)
        return attention(last, interests, prefixes.visible_from_last_click()).squeeze(1)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        """The session's side of Eq. 6."""
        interests = self.track_interests(self.embed(prefixes), prefixes)
        return self.config.scale * self.session_norm(self.enhance_interests(interests, prefixes))

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        """The items' side of Eq. 6."""
        return self.item_norm(self.items.weight if items is None else self.items(items))

    def attention_masks(self, prefixes: Prefixes) -> Tensor:
        """[2, T, T]: what each click may attend to in Eq. 3, and in Eq. 5 if it is the last."""
        return (prefixes.clicks_before() <= prefixes.clicks_before()[:, None]).expand(2, -1, -1)

    def attention_to_clicks(self, prefixes: Prefixes) -> Tensor:
        """[B, T], for showing: Eq. 5's weights on the interests, traced back through Eq. 3."""
        clicks, (tracking, enhancing) = self.embed(prefixes), self.attention_masks(prefixes)
        shares = attention_weights(self.query(clicks), clicks, tracking)
        interests = self.refine(shares @ clicks, clicks)
        if self.config.input_residual:
            shares = (shares + torch.eye(shares.shape[1], device=shares.device)) / 2
        if self.config.enhance_interests:
            shares = attention_weights(interests, interests, enhancing) @ shares
        return prefixes.at_last_click(shares).squeeze(1)
