"""Fit the ranker of `mtaw_plus`, by cross-entropy over each example's candidates.

Shapes: E examples, K candidates, F features.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mtaw.models.reranked import Ranker

EPOCHS = 6
LEARNING_RATE = 0.004


class RankerExamples(NamedTuple):
    """The examples whose target is among their candidates."""

    log_probabilities: Tensor  # [E, K]
    features: Tensor  # [E, K, F], in float16
    targets: Tensor  # [E]: columns
    sessions: Tensor  # [E]


def fit_ranker(examples: RankerExamples, rows: Tensor, seed: int) -> Ranker:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        ranker = Ranker()
        orders = [rows[torch.randperm(len(rows))] for _ in range(EPOCHS)]
    sample = examples.features[orders[0][:2000]].flatten(0, 1).float()
    ranker.mean, ranker.spread = sample.mean(dim=0), sample.std(dim=0).clamp(min=0.02)
    adam = torch.optim.AdamW(ranker.parameters(), LEARNING_RATE, fused=True)
    batch_size = min(max(len(rows) // 64, 8), 128)  # so that a small log gets enough steps
    steps = EPOCHS * math.ceil(len(rows) / batch_size)
    schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, steps)
    for order in orders:
        for batch in order.split(batch_size):
            adam.zero_grad()
            F.nll_loss(scores_of(ranker, examples, batch), examples.targets[batch]).backward()
            adam.step()
            schedule.step()
    return ranker


def scores_of(ranker: Ranker, examples: RankerExamples, rows: Tensor) -> Tensor:
    return ranker(examples.log_probabilities[rows], examples.features[rows].float())
