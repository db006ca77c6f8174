"""The network of `mtaw_plus`: MTAW's encoder, and three additions. docs/mtaw_plus.md explains them.

`forecast.py` scores with it, and `reranked.py` has the second stage.

Shapes: B prefixes, T clicks, N items, d dimensions.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.base import Repeats, Scorer
from mtaw.models.config import ModelConfig
from mtaw.models.forecast import STEPS, TILE, Weights, forecast
from mtaw.models.loops import as_array, as_layer
from mtaw.models.mtaw import MTAW, attention
from mtaw.models.mtaw_plus.graph_start import smoothed_over_sessions
from mtaw.models.mtaw_plus.repeat_head import NEVER, RepeatHead
from mtaw.models.prefixes import Prefixes, side_by_side
from mtaw.models.questions import compiled_scorer

BIAS_GAIN = 4  # Adam moves a weight by about the learning rate, which is too slow for a logit


class MTAWPlus(MTAW):
    takes_packed_prefixes = False

    def __init__(self, config: ModelConfig, item_count: int) -> None:
        super().__init__(config, item_count)
        self.takes_nested_prefixes = config.positions != "from_last"
        fading = -0.3 * torch.arange(config.window).log1p()
        self.by_distance = nn.Parameter(fading.repeat(2, 1) / BIAS_GAIN)  # for Eq. 3 and Eq. 5
        self.repeat_head = RepeatHead(item_count) if config.repeat_head else None
        if config.positions == "none":
            del self.positions

    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        if self.repeat_head:
            self.repeat_head.fit(examples)
        table = self.items.weight.detach()
        table.copy_(smoothed_over_sessions(table, examples, self.config.graph_rounds))

    def attention_masks(self, prefixes: Prefixes) -> Tensor:
        """[2, T, T]: biases from each click to itself and those before it, by their distance."""
        distances = prefixes.clicks_before()[:, None] - prefixes.clicks_before()
        biases = BIAS_GAIN * self.config.distance_bias * self.by_distance
        return biases[:, distances].masked_fill(distances < 0, -math.inf)

    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        clicks = self.embed(prefixes)
        tracking, enhancing = self.attention_masks(prefixes)
        interests = self.refine(attention(self.query(clicks), clicks, tracking), clicks)
        if self.config.enhance_interests:
            interests = attention(interests, interests, enhancing)
        return self.config.scale * self.session_norm(prefixes.at_last_click(interests).squeeze(1))

    def repeats(self, groups: Sequence[Prefixes], sessions: Tensor) -> Repeats | None:
        if not self.repeat_head:
            return None
        parts = (sessions / self.config.scale).split([len(group.lengths) for group in groups])
        log_weights = [
            self.repeat_head(prefixes, self.session_norm(self.items(prefixes.items)), part)
            for prefixes, part in zip(groups, parts, strict=True)
        ]
        items = [prefixes.by_prefix(prefixes.items) for prefixes in groups]
        return Repeats(side_by_side(items, 0), side_by_side(log_weights, NEVER))

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        """Log probabilities."""
        sessions = self.encode(groups)
        weights = (sessions @ self.item_vectors().T).softmax(dim=1)
        if repeats := self.repeats(groups, sessions):
            weights = weights.scatter_add(1, repeats.items, repeats.log_weights.exp())
        return F.normalize(weights, p=1).log()

    def scorer(self) -> Scorer:
        weights = self.compiled_weights()
        return compiled_scorer(lambda question, k: forecast(weights, question, k)[1:])

    def compiled_weights(self) -> Weights:
        config, head = self.config, self.repeat_head or RepeatHead(0)
        tiles = F.pad(
            (STEPS * self.item_vectors()).round_().short(), (0, 0, 0, -self.item_count % TILE)
        )
        no_positions = torch.zeros(config.window, config.dimension)
        return Weights(
            items=as_array(self.items.weight),
            tiles=as_array(tiles.unflatten(0, (-1, TILE))).swapaxes(1, 2).copy(),
            positions=as_array(
                no_positions if config.positions == "none" else self.positions.weight
            ),
            counts_from_last=config.positions == "from_last",
            by_distance=as_array(BIAS_GAIN * config.distance_bias * self.by_distance),
            query=as_layer(self.query[0]),
            feed_forward=(as_layer(self.feed_forward[0]), as_layer(self.feed_forward[2])),
            input_residual=config.input_residual,
            layer_norm=as_layer(self.layer_norm),
            enhances_interests=config.enhance_interests,
            scale=float(config.scale),
            repeat_head=(as_layer(head.layers[0]), as_layer(head.layers[2])),
            popularity=as_array(head.popularity),
        )
