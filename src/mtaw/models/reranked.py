"""`mtaw_plus` whole: the network and past sessions propose candidates, and a ranker orders them.

Shapes: B prefixes, K candidates, F features.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.base import Model, Scorer
from mtaw.models.candidates import FEATURES, Parts, reranked_lists
from mtaw.models.loops import as_array, as_layer
from mtaw.models.mtaw_plus.network import MTAWPlus
from mtaw.models.past_sessions import PastSessions
from mtaw.models.prefixes import Prefixes
from mtaw.models.questions import compiled_scorer
from mtaw.models.top import EVERY_ITEM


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
        self.fallback = self.network.fallback.clone()
        self.size = min(self.config.candidates or 0, self.item_count)
        self.eval()

    def fit(self, examples: Examples) -> None:
        self.past.fit(examples, self.item_count)

    def compiled_parts(self) -> Parts:
        ranker = self.ranker
        mean, spread, correction = map(as_array, (ranker.mean, ranker.spread, ranker.correction))
        return Parts(
            self.network.compiled_weights(),
            self.past.arrays(),
            self.past.traits.numpy(),
            self.size,
            mean,
            spread,
            correction,
            hidden=(as_layer(ranker.hidden[0]), as_layer(ranker.hidden[2])),
        )

    def scorer(self) -> Scorer:
        return compiled_scorer(partial(reranked_lists, self.compiled_parts()))

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        items, scores = self.scorer().best(groups, self.item_count, EVERY_ITEM)
        return torch.empty_like(scores).scatter_(1, items, scores)
