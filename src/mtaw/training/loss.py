"""The Adaptive Weight loss (Eq. 7)."""

import math

import torch.nn.functional as F
from torch import Tensor


def adaptive_weight_loss(log_odds: Tensor, gamma: float, shares: Tensor | None = None) -> Tensor:
    """The mean of -(2 - 2p)^γ log p, where p is the probability of an example's target.

    It takes log(p / (1 - p)), from which both p and 1 - p follow without rounding to zero. The
    loss and its gradient then stay finite for every γ, even as p nears 1. `shares` are the
    examples' weights in the mean, if they are not equal.

    >>> import torch
    >>> p = torch.tensor([0.25])
    >>> round(adaptive_weight_loss(p.logit(), gamma=2).item(), 4)  # 1.5² × log 4
    3.1192
    """
    log_p, log_1_minus_p = F.logsigmoid(log_odds), F.logsigmoid(-log_odds)
    weight = (gamma * (math.log(2) + log_1_minus_p)).exp()
    losses = -weight * log_p
    return losses.mean() if shares is None else losses @ shares
