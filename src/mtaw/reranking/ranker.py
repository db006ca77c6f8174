"""The ranker, and how it is fitted: by cross-entropy over each example's candidates.

Shapes: E examples, K candidates, F features.
"""

import copy
import math
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.randomness import seeded

EPOCHS, LEARNING_RATE = 6, 0.004
REFIT_EPOCHS, REFIT_LEARNING_RATE = 3, 0.002
MEMORY = 20_000  # in a refit, the older examples weigh as this many at most


class Ranker(nn.Module):
    """It corrects the candidates' log probabilities, and starts by leaving them as they are."""

    mean: Tensor
    spread: Tensor
    lowest: Tensor  # it has learnt nothing about a feature beyond these two
    highest: Tensor
    example_count: Tensor

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(feature_count, 64),
            nn.ReLU(inplace=True),
            nn.Linear(64, 32),
            nn.ReLU(inplace=True),
        )
        self.correction = nn.Parameter(torch.zeros(32))
        starts = {"mean": 0.0, "spread": 1.0, "lowest": -math.inf, "highest": math.inf}
        for name, value in starts.items():
            self.register_buffer(name, torch.full((feature_count,), value))
        self.register_buffer("example_count", torch.zeros(()))

    def forward(self, log_probabilities: Tensor, features: Tensor) -> Tensor:
        """[E, K]: log probabilities, given that the target is among the candidates."""
        # Standardising the first layer's weights is cheaper than standardising the features.
        first = cast(nn.Linear, self.hidden[0])
        weight = first.weight / self.spread
        hidden = F.linear(features, weight, first.bias - weight @ self.mean)
        return (log_probabilities + self.hidden[1:](hidden) @ self.correction).log_softmax(dim=1)

    def within_bounds(self, features: Tensor) -> Tensor:
        return features.clamp(self.lowest, self.highest)


class RankerExamples(NamedTuple):
    """Examples whose target is among their candidates."""

    log_probabilities: Tensor  # [E, K]
    features: Tensor  # [E, K, F], in float16
    targets: Tensor  # [E]: columns

    def scores(self, ranker: Ranker, rows: Tensor) -> Tensor:
        features = self.features.index_select(0, rows).float()
        return ranker(self.log_probabilities[rows], features)

    def bounds(self) -> tuple[Tensor, Tensor]:
        """[F]: of a sample's features, and of all the targets'."""
        rows = torch.arange(len(self.targets), device=self.targets.device)
        sample = self.features[:: len(rows) // 2000 + 1].flatten(0, 1)
        sample = torch.cat([sample, self.features[rows, self.targets]]).float()
        return sample.amin(dim=0), sample.amax(dim=0)


def fit_ranker(examples: RankerExamples, rows: Tensor, seed: int, epochs: int = EPOCHS) -> Ranker:
    """On these rows of the examples, and on their device."""
    with seeded(seed):
        ranker = Ranker(examples.features.shape[2]).to(rows.device)
    sample = examples.features[rows[:: len(rows) // 2000 + 1]].flatten(0, 1).float()
    ranker.mean, ranker.spread = sample.mean(dim=0), sample.std(dim=0).clamp(min=0.1)
    ranker.example_count += len(rows)
    _train(ranker, examples, rows, seed, epochs, LEARNING_RATE)
    return ranker


def refit_ranker(old: Ranker, examples: RankerExamples, seed: int) -> Ranker:
    """Train a copy on newer examples, and average the two by their numbers of examples."""
    rows, new = torch.arange(len(examples.targets), device=old.mean.device), copy.deepcopy(old)
    _train(new, examples, rows, seed, REFIT_EPOCHS, REFIT_LEARNING_RATE)
    share_of_old = 1 - len(rows) / (len(rows) + min(float(old.example_count), MEMORY))
    with torch.no_grad():
        for weight, old_weight in zip(new.parameters(), old.parameters(), strict=True):
            weight.lerp_(old_weight, share_of_old)
    lowest, highest = examples.bounds()
    new.lowest, new.highest = old.lowest.minimum(lowest), old.highest.maximum(highest)
    new.example_count += len(rows)
    return new


def _train(
    ranker: Ranker, examples: RankerExamples, rows: Tensor, seed: int, epochs: int, rate: float
) -> None:
    with seeded(seed):
        orders = [rows[torch.randperm(len(rows)).to(rows.device)] for _ in range(epochs)]
    adam = torch.optim.AdamW(ranker.parameters(), rate, fused=True)
    batch_size = min(max(len(rows) // 64, 8), 128)  # so that a small log gets enough steps
    steps = epochs * math.ceil(len(rows) / batch_size)
    schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, steps)
    for order in orders:
        for batch in order.split(batch_size):
            adam.zero_grad()
            F.nll_loss(examples.scores(ranker, batch), examples.targets[batch]).backward()
            adam.step()
            schedule.step()
