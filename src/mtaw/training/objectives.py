"""What the trainer minimises. MTAW's is the Adaptive Weight loss (Eq. 7).

Shapes: B examples.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from mtaw.plugins import load_class
from mtaw.training.config import LOSSES
from mtaw.training.softmax import Predictions


@dataclass(frozen=True)
class Objective(ABC):
    """Its fields are its `loss.` settings."""

    self_supervision: float = 0  # the weight of a model's second task, if it has one

    @property
    def gradient_scale(self) -> float:
        """About how many times larger its gradients are than cross-entropy's."""
        return 1

    @abstractmethod
    def losses(self, predictions: Predictions) -> Tensor:
        """[B]"""


def objective_class(name: str) -> type[Objective]:
    path = f"mtaw.training.{LOSSES[name]}" if name in LOSSES else name
    return load_class(path, Objective)  # type: ignore[type-abstract]


@dataclass(frozen=True)
class AdaptiveWeightLoss(Objective):
    gamma: float = 2

    @property
    def gradient_scale(self) -> float:
        return 2**self.gamma

    def losses(self, predictions: Predictions) -> Tensor:
        return adaptive_weight_loss(predictions.log_odds(), self.gamma)


def adaptive_weight_loss(log_odds: Tensor, gamma: float) -> Tensor:
    """Eq. 7: -(2 - 2p)^γ log p, where p is the probability of an example's target.

    It takes log(p / (1 - p)), from which both p and 1 - p follow without rounding to zero. The
    loss and its gradient then stay finite for every γ, even as p nears 1.

    >>> import torch
    >>> adaptive_weight_loss(torch.tensor([0.25]).logit(), gamma=2)  # 1.5² × log 4
    tensor([3.1192])
    """
    log_p, log_1_minus_p = F.logsigmoid(log_odds), F.logsigmoid(-log_odds)
    weight = (gamma * (math.log(2) + log_1_minus_p)).exp()
    return -weight * log_p
