"""The ranker, and how it is fitted: by cross-entropy over each example's candidates.

Shapes: E examples, K candidates, F features.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.randomness import seeded

EPOCHS = 6
LEARNING_RATE = 0.004


class Ranker(nn.Module):
    """It corrects the network's log probabilities, and starts by leaving them as they are."""

    mean: Tensor
    spread: Tensor

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(feature_count, 64),
            nn.ReLU(inplace=True),
            nn.Linear(64, 32),
            nn.ReLU(inplace=True),
        )
        self.correction = nn.Parameter(torch.zeros(32))
        self.register_buffer("mean", torch.zeros(feature_count))
        self.register_buffer("spread", torch.ones(feature_count))

    def forward(self, log_probabilities: Tensor, features: Tensor) -> Tensor:
        """[E, K]: log probabilities, given that the target is among the candidates."""
        corrections = self.hidden((features - self.mean) / self.spread) @ self.correction
        return (log_probabilities + corrections).log_softmax(dim=1)


class RankerExamples(NamedTuple):
    """Examples whose target is among their candidates."""

    log_probabilities: Tensor  # [E, K]
    features: Tensor  # [E, K, F], in float16
    targets: Tensor  # [E]: columns

    def scores(self, ranker: Ranker, rows: Tensor) -> Tensor:
        features = self.features.index_select(0, rows).float()
        return ranker(self.log_probabilities[rows], features)


def fit_ranker(examples: RankerExamples, rows: Tensor, seed: int) -> Ranker:
    """On these rows of the examples, and on their device."""
    with seeded(seed):
        ranker = Ranker(examples.features.shape[2]).to(rows.device)
        orders = [rows[torch.randperm(len(rows)).to(rows.device)] for _ in range(EPOCHS)]
    sample = examples.features[orders[0][:2000]].flatten(0, 1).float()
    ranker.mean, ranker.spread = sample.mean(dim=0), sample.std(dim=0).clamp(min=0.02)
    adam = torch.optim.AdamW(ranker.parameters(), LEARNING_RATE, fused=True)
    batch_size = min(max(len(rows) // 64, 8), 128)  # so that a small log gets enough steps
    steps = EPOCHS * math.ceil(len(rows) / batch_size)
    schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, steps)
    for order in orders:
        for batch in order.split(batch_size):
            adam.zero_grad()
            F.nll_loss(examples.scores(ranker, batch), examples.targets[batch]).backward()
            adam.step()
            schedule.step()
    return ranker
