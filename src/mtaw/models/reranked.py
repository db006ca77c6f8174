"""`mtaw_plus` whole: the network and past sessions propose candidates, and a ranker orders them.

Shapes: B prefixes, K candidates, F features.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models import evidence
from mtaw.models.base import Model, Scorer
from mtaw.models.forecast import Question, forecast, log_probabilities
from mtaw.models.loops import (
    add_multiple,
    as_array,
    as_layer,
    best_of,
    compiled,
    dot,
    linear,
    unit_rows,
)
from mtaw.models.mtaw_plus import MTAWPlus
from mtaw.models.past_sessions import TRAITS, PastSessions
from mtaw.models.prefixes import Prefixes
from mtaw.models.questions import Arrays, compiled_scorer
from mtaw.models.top import EVERY_ITEM, NO_ITEM

PROPOSED_SHARE = 0.3  # of the candidates come from similar sessions, at most
LEAST_LOG_PROBABILITY = -16  # a filter can leave only items less likely than any the ranker has met
FEATURES = 6 + evidence.FEATURES + 2 * TRAITS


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

    def compiled_weights(self) -> tuple:
        arrays = map(as_array, (self.mean, self.spread, self.correction))
        return *arrays, as_layer(self.hidden[0]), as_layer(self.hidden[2])


class Reranked(Model):
    def __init__(self, network: Model) -> None:
        super().__init__(network.config, network.item_count)
        assert isinstance(network, MTAWPlus)
        self.network, self.past, self.ranker = network.cpu(), PastSessions(), Ranker()
        self.size = min(self.config.candidates or 0, self.item_count)
        self.eval()

    def fit(self, examples: Examples) -> None:
        self.past.fit(examples, self.item_count)

    def proposer(self) -> Callable[..., Arrays]:
        """For a question: [B, K] candidates, the network's log probabilities of them, their
        [B, K, F] features, and then the network's own list of at least `k` items."""
        weights, past = self.network.compiled_weights(), self.past.arrays()
        traits, proposals = self.past.traits.numpy(), int(PROPOSED_SHARE * self.size)

        def candidates(question: Question, k: int = 0) -> Arrays:
            found, best, of_best = forecast(weights, question, max(k, self.size))
            favourites = np.ascontiguousarray(best[:, : self.size])
            items, from_the_past = evidence.shortlist(past, question, favourites, proposals)
            of_items = log_probabilities(weights, question, found, items)
            last = question.clicks[np.arange(len(items)), question.lengths - 1]
            features = [
                np.maximum(of_items, LEAST_LOG_PROBABILITY)[:, :, None],
                _cosines(weights.items, question, found.sessions, items),
                from_the_past,
                traits[items],
                traits[last, None].repeat(self.size, axis=1),
            ]
            return items, of_items, np.concatenate(features, axis=2), best, of_best

        return candidates

    def scorer(self) -> Scorer:
        candidates, ranker = self.proposer(), self.ranker.compiled_weights()

        def lists(question: Question, k: int) -> Arrays:
            items, of_items, features, best, of_best = candidates(question, k)
            scores = _rank(ranker, of_items, features)
            if k > self.size:  # the other items follow, in the network's order
                lowest = scores.min(axis=1, keepdims=True, where=items != NO_ITEM, initial=0)
                items, scores = np.hstack([items, best]), np.hstack([scores, lowest + of_best])
            return best_of(items, scores, k)

        return compiled_scorer(lists)

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        items, scores = self.scorer().best(groups, self.item_count, EVERY_ITEM)
        return torch.empty_like(scores).scatter_(1, items, scores)


@compiled
def _rank(weights: tuple, log_probabilities: np.ndarray, features: np.ndarray) -> np.ndarray:
    """`Ranker.forward`. It overwrites the features."""
    mean, spread, correction, first, second = weights
    scores = log_probabilities.copy()
    for row in range(len(scores)):
        for column in range(scores.shape[1]):
            for place in range(len(mean)):
                features[row, column, place] -= mean[place]
                features[row, column, place] /= spread[place]
        hidden, total = linear(linear(features[row], *first, 0.0), *second, 0.0), 0.0
        for column in range(len(hidden)):
            scores[row, column] += dot(hidden[column], correction)
            total += np.exp(np.float64(scores[row, column]))
        for column in range(len(hidden)):
            scores[row, column] -= np.log(total)
    return scores


@compiled
def _cosines(
    table: np.ndarray, question: Question, sessions: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """[B, K, 5]: with the session, the last two clicks, the latest clicks, and the nearest."""
    result = np.zeros((*items.shape, 5), np.float32)
    for row, length in enumerate(question.lengths):
        clicks = unit_rows(table, question.clicks[row, :length])
        latest, total = np.zeros_like(sessions[row]), (1 - 0.7**length) / 0.3
        for back in range(length):
            add_multiple(latest, np.float32(0.7**back / total), clicks[length - 1 - back])
        units = unit_rows(table, items[row])
        for column in range(len(units)):
            unit, cosines = units[column], result[row, column]
            cosines[0], cosines[3], cosines[4] = dot(unit, sessions[row]), dot(unit, latest), -1
            for back in range(length):
                cosine = dot(unit, clicks[length - 1 - back])
                cosines[4] = max(cosines[4], cosine)
                if back < 2:
                    cosines[1 + back] = cosine
    return result
