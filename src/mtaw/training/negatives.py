"""The sampled softmax: a few thousand items stand in for the catalogue.

An item that is drawn with probability π counts 1 / π times. The sum over a target's rivals is then
unbiased, so `p` in the AW loss still estimates the probability among all items.
"""

import numpy as np
import torch
from torch import Tensor

from mtaw.models.base import SoftmaxModel
from mtaw.training.softmax import Rivals, target_log_odds

POPULARITY_EXPONENT = 0.75
# The correction rides along as one more dimension. Sessions carry this factor of it, so that the
# items' share stays as small as their other numbers, and low precisions lose nothing.
CORRECTION_SCALE = 16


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


class SampledSoftmax:
    """Systematic sampling: its draws are distinct and in order, and need no pass over the items."""

    def __init__(self, clicks: np.ndarray, samples: int, device: torch.device) -> None:
        self.samples = min(samples, len(clicks))
        probabilities = torch.from_numpy(inclusion_probabilities(clicks, self.samples))
        self._bounds = probabilities.cumsum(0)[:-1].to(device)
        self._corrections = (-probabilities.log() / CORRECTION_SCALE).float().to(device)
        self._points = torch.arange(self.samples, dtype=torch.float64, device=device)

    def draw(self, chance: Tensor) -> Tensor:
        """The items for one random number from 0 to 1."""
        return torch.searchsorted(self._bounds, self._points + chance, right=True)

    def target_log_odds(
        self, model: SoftmaxModel, rivals: Rivals, sessions: Tensor, targets: Tensor, chance: Tensor
    ) -> Tensor:
        drawn = self.draw(chance)
        places = torch.searchsorted(drawn, targets).clamp_(max=len(drawn) - 1)
        places = torch.where(drawn[places] == targets, places, -1)
        corrections = torch.cat([self._corrections[drawn], sessions.new_zeros(len(targets))])
        vectors = model.item_vectors(torch.cat([drawn, targets]))
        items, own = torch.cat([vectors, corrections[:, None]], 1).split([len(drawn), len(targets)])
        sessions = torch.nn.functional.pad(sessions, (0, 1), value=CORRECTION_SCALE)
        return target_log_odds(rivals, sessions, items, places, own)
