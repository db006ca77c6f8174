"""The network of `mtaw_plus`: MTAW's encoder with the additions that docs/mtaw_plus.md explains.

Shapes: B prefixes, T clicks, N items.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mtaw.config import limited
from mtaw.data.examples import Examples
from mtaw.models.layers.basic import unit_length
from mtaw.models.layers.items import AttributeBag
from mtaw.models.mtaw import MTAW
from mtaw.models.mtaw_plus.graph_start import smoothed_over_sessions
from mtaw.models.mtaw_plus.repeat_head import RepeatHead, Repeats, joined
from mtaw.models.prefixes import Prefixes

BIAS_GAIN = 4  # Adam moves a weight by about the learning rate, which is too slow for a logit


class MTAWPlus(MTAW):
    @dataclass(frozen=True)
    class Config(MTAW.Config):
        graph_rounds: int = limited(4, ge=0, le=20)
        distance_bias: bool = True
        repeat_head: bool = True
        candidates: int | None = limited(100, ge=20, le=300)
        id_dropout: float = limited(0.25, ge=0, le=0.9)

    log_prior: Tensor | None

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        self.candidate_count = config.candidates and min(config.candidates, item_count)
        fading = -0.3 * torch.arange(config.window).log1p()
        self.by_distance = nn.Parameter(fading.repeat(2, 1) / BIAS_GAIN)  # for Eq. 3 and Eq. 5
        self.repeat_head = RepeatHead(item_count) if config.repeat_head else None
        self.items.id_dropout = config.id_dropout
        self.register_buffer("log_prior", None)  # [N], once `mtaw.inference.placing` has set it

    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        if self.repeat_head:
            self.repeat_head.fit(examples)
        if examples.products:
            clicks = np.bincount(examples.clicks, minlength=self.item_count)
            self.items.attributes = AttributeBag.of(
                examples.products, clicks, self.config.dimension
            )

    def initialise(self, examples: Examples) -> None:
        table = self.items.ids.weight.detach()
        table.copy_(smoothed_over_sessions(table, examples, self.config.graph_rounds))
        self.items.start_attributes()

    def attention_masks(self, prefixes: Prefixes) -> tuple[Tensor, ...]:
        """With a learned bias for how far back the attended click lies."""
        if not self.config.distance_bias:
            return super().attention_masks(prefixes)
        distances = prefixes.distances()
        biases = (BIAS_GAIN * self.by_distance)[:, distances.clamp(min=0)]
        return biases.masked_fill(distances < 0, -math.inf).unbind()

    def decode(self, prefixes: Prefixes, sessions: Tensor, items: Tensor) -> Tensor:
        """Log probabilities."""
        logits = super().decode(prefixes, sessions, items)
        log_p = (logits if self.log_prior is None else logits + self.log_prior).log_softmax(dim=1)
        return self._repeats(prefixes, sessions).mixed_into(log_p) if self.repeat_head else log_p

    def decode_pool(
        self, prefixes: Prefixes, sessions: Tensor, pool: Tensor, log_total: Tensor
    ) -> Tensor:
        log_p = super().decode_pool(prefixes, sessions, pool, log_total) - log_total
        log_p = log_p if self.log_prior is None else log_p + self.log_prior[pool]
        return (
            self._repeats(prefixes, sessions).mixed_at(pool, log_p) if self.repeat_head else log_p
        )

    def adjust_log_odds(
        self, log_odds: Tensor, groups: Sequence[Prefixes], sessions: Tensor, targets: Tensor
    ) -> Tensor:
        if not self.repeat_head:
            return log_odds
        parts = sessions.split([len(prefixes.lengths) for prefixes in groups])
        return joined(list(map(self._repeats, groups, parts))).log_odds_of(targets, log_odds)

    def _repeats(self, prefixes: Prefixes, sessions: Tensor) -> Repeats:
        assert self.repeat_head
        clicks = unit_length(self.items(prefixes.items))
        return self.repeat_head(prefixes, clicks, sessions / self.config.scale)
