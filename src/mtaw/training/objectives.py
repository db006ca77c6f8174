"""The Adaptive Weight loss (Eq. 7), and what `mtaw_plus` and S²-DHCN add to it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from mtaw.models.base import Repeats


def adaptive_weight_loss(log_odds: Tensor, gamma: float, shares: Tensor | None = None) -> Tensor:
    """The mean of -(2 - 2p)^γ log p, where p is the probability of an example's target.

    It takes log(p / (1 - p)), from which both p and 1 - p follow without rounding to zero. The
    loss and its gradient then stay finite for every γ, even as p nears 1. `shares` are the
    examples' weights in the mean, if they are not equal.

    >>> p = torch.tensor([0.25])
    >>> round(adaptive_weight_loss(p.logit(), gamma=2).item(), 4)  # 1.5² × log 4
    3.1192
    """
    log_p, log_1_minus_p = F.logsigmoid(log_odds), F.logsigmoid(-log_odds)
    weight = (gamma * (math.log(2) + log_1_minus_p)).exp()
    losses = -weight * log_p
    return losses.mean() if shares is None else losses @ shares


def with_repeats(log_odds: Tensor, repeats: Repeats, targets: Tensor) -> Tensor:
    """The targets' log odds, once a repeat head has added its weights to the softmax.

    >>> half_more = Repeats(torch.tensor([[7, 8]]), torch.tensor([[0.5, 0.5]]).log())
    >>> with_repeats(torch.tensor([0.1]).logit(), half_more, torch.tensor([7])).sigmoid()
    tensor([0.3000])
    """

    def log_weight(in_softmax: Tensor, of_others: Tensor) -> Tensor:
        own = repeats.log_weights.masked_fill(of_others, -math.inf)
        return torch.cat([F.logsigmoid(in_softmax)[:, None], own], dim=1).logsumexp(dim=1)

    is_target = repeats.items == targets[:, None]
    return log_weight(log_odds, ~is_target) - log_weight(-log_odds, is_target)


def self_supervised_loss(view: Tensor, second_view: Tensor, shares: Tensor) -> Tensor:
    """Two views of a session should agree, and not when one has its rows and columns shuffled.

    It counts for 100 examples, as in S²-DHCN's batches, so that the authors' weights carry over.
    """
    rows, columns = (torch.randperm(size, device=view.device) for size in view.shape)
    shuffled = view.index_select(0, rows).index_select(1, columns)
    real, false = ((first * second_view).sum(dim=1) for first in (view, shuffled))
    return -100 * (F.logsigmoid(real) + F.logsigmoid(-false)) @ shares
