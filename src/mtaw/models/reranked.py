"""`mtaw_plus` whole: the network and past sessions propose candidates, and a ranker orders them.

Shapes: B prefixes, T clicks, K candidates, F features, N items, d dimensions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models import evidence
from mtaw.models.base import BATCH_SIZE, Model, Scorer
from mtaw.models.mtaw_plus import MTAWPlus
from mtaw.models.past_sessions import TRAITS, PastSessions
from mtaw.models.prefixes import Prefixes, side_by_side
from mtaw.models.top import EVERY_ITEM, NO_ITEM, Filter, Ranked

PROPOSED_SHARE = 0.3  # of the candidates come from similar sessions, at most
LEAST_LOG_PROBABILITY = -16  # a filter can leave only items less likely than any the ranker has met
FEATURES = 6 + evidence.FEATURES + 2 * TRAITS


class Candidates(NamedTuple):
    items: Tensor  # [B, K]
    log_probabilities: Tensor  # [B, K], the network's
    features: Tensor  # [B, K, F]


class Ranker(nn.Module):
    """It corrects the network's log probabilities, and starts by leaving them as they are."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(FEATURES, 64), nn.ReLU(inplace=True), nn.Linear(64, 32), nn.ReLU(inplace=True)
        )
        self.correction = nn.Parameter(torch.zeros(32))
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("spread", torch.ones(FEATURES))

    def forward(self, log_probabilities: Tensor, features: Tensor) -> Tensor:
        """[B, K]: log probabilities, given that the target is among the candidates."""
        corrections = self.hidden((features - self.mean) / self.spread) @ self.correction
        return (log_probabilities + corrections).log_softmax(dim=1)


class Reranked(Model):
    def __init__(self, network: Model) -> None:
        super().__init__(network.config, network.item_count)
        assert isinstance(network, MTAWPlus)
        self.network, self.past, self.ranker = network.cpu(), PastSessions(), Ranker()
        self.size = min(self.config.candidates or 0, self.item_count)
        self.eval()

    def fit(self, examples: Examples) -> None:
        self.past.fit(examples, self.item_count)

    def candidates(
        self, groups: Sequence[Prefixes], vectors: Tensor, k: int = 0, only: Filter = EVERY_ITEM
    ) -> tuple[Candidates, Ranked]:
        """Also gives the network's own list, of at least `k` items."""
        forecast = self.network.forecast(groups, vectors, max(k, self.size), only)
        clicks = side_by_side([group.items for group in groups], NO_ITEM)
        prefixes = Prefixes(clicks, torch.cat([group.lengths for group in groups]))
        found = evidence.shortlist(
            self.past.arrays(),
            clicks.numpy(),
            prefixes.lengths.numpy(),
            forecast.best.items[:, : self.size].contiguous().numpy(),
            int(PROPOSED_SHARE * self.size),
            np.zeros(0, dtype=bool) if only.allowed is None else only.allowed.numpy(),
            (clicks if only.seen is None else only.seen).numpy(),
        )
        items, from_the_past = map(torch.from_numpy, found)
        log_probabilities = forecast.log_probabilities(items)
        last = clicks.gather(1, prefixes.lengths[:, None] - 1)
        features = [
            log_probabilities.clamp(min=LEAST_LOG_PROBABILITY)[:, :, None],
            _cosines(vectors[items], vectors[clicks], forecast.sessions, prefixes),
            from_the_past,
            self.past.traits[items],
            self.past.traits[last].expand(-1, self.size, -1),
        ]
        return Candidates(items, log_probabilities, torch.cat(features, dim=2)), forecast.best

    def scorer(self) -> Scorer:
        vectors = self.network.item_vectors()

        def best(groups: Sequence[Prefixes], k: int, only: Filter) -> Ranked:
            (items, *inputs), first_stage = self.candidates(groups, vectors, k, only)
            scores = self.ranker(*inputs).masked_fill_(items == NO_ITEM, -math.inf)
            if k > self.size:  # the other items follow, in the network's order
                lowest = scores.nan_to_num(neginf=0).amin(dim=1, keepdim=True)
                items = torch.cat([items, first_stage.items], dim=1)
                scores = torch.cat([scores, lowest + first_stage.scores], dim=1)
            return Ranked.of(items, scores, k)

        return Scorer(BATCH_SIZE, best)

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        items, scores = self.scorer().best(groups, self.item_count, EVERY_ITEM)
        return torch.empty_like(scores).scatter_(1, items, scores)


def _cosines(candidates: Tensor, clicks: Tensor, sessions: Tensor, prefixes: Prefixes) -> Tensor:
    """[B, K, 5]: with the session, the last two clicks, the latest clicks, and the nearest."""
    back = prefixes.clicks_back()
    is_click = back >= 0
    fading = is_click * 0.7 ** back.abs()
    mixes = torch.stack([back == 0, back == 1, fading / fading.sum(dim=1, keepdim=True)], dim=1)
    mixed = candidates @ torch.cat([sessions[:, None], mixes @ clicks], dim=1).mT
    each = (candidates @ clicks.mT).masked_fill_(~is_click[:, None], -1)
    return torch.cat([mixed, each.amax(dim=2, keepdim=True)], dim=2)
