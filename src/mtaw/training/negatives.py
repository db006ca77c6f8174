"""The items that each target is compared with: the whole catalogue, or a sample of it.

Shapes: B examples, M negatives.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

POPULARITY_EXPONENT = 0.75


class Draw(NamedTuple):
    """One step's negatives, which all its examples share."""

    items: Tensor | None  # [M]; None stands for the whole catalogue
    log_q: Tensor | None  # [M]: the log of each one's probability of being drawn
    target_columns: Tensor  # [B]: where each example's own target is among them, or -1


class Negatives(nn.Module):
    """Every item but the target, which gives the exact softmax."""

    is_sampled = False

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, targets: Tensor, chance: Tensor) -> Draw:
        """`chance` is a random number from 0 to 1, the same on every rank."""
        return Draw(None, None, targets)

    def __str__(self) -> str:
        return f"a softmax over {self.count:,} samples" if self.is_sampled else "the exact softmax"


class SampledNegatives(Negatives):
    """Systematic sampling by popularity, whose draws are distinct and need no pass over the items.

    With the logQ correction, an item drawn with probability q counts 1 / q times. The sum over the
    negatives is then unbiased, so `p` in the loss still refers to the whole catalogue.
    """

    is_sampled = True
    bounds: Tensor
    log_q: Tensor
    points: Tensor

    def __init__(self, item_clicks: np.ndarray, samples: int) -> None:
        super().__init__(min(samples, len(item_clicks)))
        probabilities = torch.from_numpy(inclusion_probabilities(item_clicks, self.count))
        self.register_buffer("bounds", probabilities.cumsum(0)[:-1])
        self.register_buffer("log_q", probabilities.log().float())
        self.register_buffer("points", torch.arange(self.count, dtype=torch.float64))

    def forward(self, targets: Tensor, chance: Tensor) -> Draw:
        items = torch.searchsorted(self.bounds, self.points + chance, right=True)
        columns = torch.searchsorted(items, targets).clamp_(max=self.count - 1)
        return Draw(items, self.log_q[items], torch.where(items[columns] == targets, columns, -1))


def inclusion_probabilities(clicks: np.ndarray, samples: int) -> np.ndarray:
    """They follow popularity, sum to `samples`, and none is 0 or above 1.

    >>> inclusion_probabilities(np.array([900, 0, 0]), samples=2).round(2).tolist()
    [1.0, 0.5, 0.5]
    """
    weights = (clicks + 1.0) ** POPULARITY_EXPONENT
    heaviest = np.sort(weights)[::-1]
    # With the `n` heaviest items always drawn, this factor shares out the other draws.
    factors = (samples - np.arange(samples)) / heaviest[::-1].cumsum()[::-1][:samples]
    return np.minimum(1, weights * factors[np.argmax(factors * heaviest[:samples] <= 1)])
