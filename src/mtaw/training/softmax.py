"""The softmax of Eq. 6 in training, which is most of a step's work.

Shapes: B examples, M negatives, d dimensions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mtaw.models.base import SoftmaxModel
from mtaw.models.prefixes import Prefixes
from mtaw.training.negatives import Draw

# The logQ correction is one more dimension of the product. The sessions carry this factor of it,
# so that the items' part is as small as their other numbers, which bfloat16 needs.
CORRECTION_SCALE = 16


@dataclass(frozen=True)
class Predictions:
    """A model's view of one batch, for an objective."""

    model: SoftmaxModel
    groups: Sequence[Prefixes]
    sessions: Tensor  # [B, d]
    targets: Tensor  # [B]
    negatives: Draw
    buffer: Tensor  # room for M × B logits, in the precision of their products

    def log_odds(self) -> Tensor:
        """[B]: log(p / (1 - p)), where p is the model's probability of the target."""
        sessions, (items, log_q, columns), own = self.sessions, self.negatives, None
        if items is None or log_q is None:
            vectors = self.model.item_vectors()
        else:
            vectors = self.model.item_vectors(torch.cat([items, self.targets]))
            corrections = F.pad(-log_q / CORRECTION_SCALE, (0, len(sessions)))
            vectors = torch.cat([vectors, corrections[:, None]], dim=1)
            vectors, own = vectors.split([len(items), len(sessions)])
            sessions = F.pad(sessions, (0, 1), value=CORRECTION_SCALE)
        bounded = self.model.has_bounded_logits
        log_odds = TargetLogOdds.apply(sessions, vectors, columns, own, self.buffer, bounded)
        return self.model.adjust_log_odds(log_odds, self.groups, self.sessions, self.targets)

    def leads(self) -> Tensor:
        """[B, M]: the target's logit minus each negative's. Against itself it is infinite."""
        items, log_q, columns = self.negatives
        logits = self.sessions @ self.model.item_vectors(items).T
        is_target = torch.arange(logits.shape[1], device=logits.device) == columns[:, None]
        logits = logits.masked_fill(is_target, -math.inf)
        own = (self.sessions * self.model.item_vectors(self.targets)).sum(dim=1)
        # By way of the log odds, so that what a model adds to its softmax trains too.
        total = (logits if log_q is None else logits - log_q).logsumexp(dim=1)
        log_odds = self.model.adjust_log_odds(own - total, self.groups, self.sessions, self.targets)
        return (log_odds + total)[:, None] - logits


class TargetLogOdds(torch.autograd.Function):
    """A target's logit, minus the logsumexp of its negatives' logits.

    Autograd would keep several arrays of M × B. This takes three matrix products and one `exp`,
    all in one reused buffer. Only the negatives go through the buffer's precision.
    """

    @staticmethod
    def forward(
        ctx: Any,
        sessions: Tensor,
        items: Tensor,  # [M, d]
        columns: Tensor,  # [B]: each target's row of `items`, or -1
        own: Tensor | None,  # [B, d]: the targets' vectors, unless `items` has them all
        buffer: Tensor,
        bounded: bool,
    ) -> Tensor:
        ctx.columns = columns if own is None else None
        own = items[columns] if own is None else own
        low_items = items.to(buffer.dtype)
        logits = buffer[: len(items) * len(sessions)].view(len(items), -1)
        torch.mm(low_items, sessions.to(buffer.dtype).T, out=logits)
        places = columns.clamp(min=0), torch.arange(len(columns), device=columns.device)
        logits[places] = logits[places].masked_fill_(columns >= 0, -1e4)  # no target is a negative
        peaks = logits.new_zeros(()) if bounded else logits.amax(dim=0)
        if not bounded:
            logits.sub_(peaks).clamp_(min=-60)  # the floor keeps out slow denormal numbers
        ctx.weights = logits.exp_()
        totals = ctx.weights.sum(dim=0).float().clamp_(min=1e-30)
        mean_negatives = (low_items.T @ ctx.weights / totals).T
        ctx.save_for_backward(sessions, own - mean_negatives, totals)
        return (sessions * own).sum(dim=1) - totals.log() - peaks

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        sessions, from_negatives_to_target, totals = ctx.saved_tensors
        to_own = gradient[:, None] * sessions
        to_items = (ctx.weights @ (-to_own / totals[:, None]).to(ctx.weights.dtype)).float()
        if ctx.columns is not None:  # in place, as autograd would make a second array of [M, d]
            to_items, to_own = to_items.index_add_(0, ctx.columns, to_own), None
        return gradient[:, None] * from_negatives_to_target, to_items, None, to_own, None, None
