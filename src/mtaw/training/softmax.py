"""The exact softmax over the catalogue (Eq. 6), which is most of a step's work.

It costs three matrix products, one `exp` and one sum, all in one reused buffer. Logits must be
bounded, as scaled cosines are, because no maximum is subtracted before `exp`.

Shapes: B examples, N items, d dimensions.
"""

from typing import Any

import torch
from torch import Tensor

from mtaw.training.hardware import large_buffer


class LeanSoftmax:
    def __init__(self, item_count: int, batch_size: int, dtype: torch.dtype, device: torch.device):
        self._buffer = large_buffer(item_count * batch_size, dtype, device)

    def target_log_odds(self, sessions: Tensor, items: Tensor, targets: Tensor) -> Tensor:
        """[B]: log(p / (1 - p)) of each target under softmax(sessions @ items.T)."""
        buffer = self._buffer[: len(items) * len(sessions)].view(len(items), len(sessions))
        return _TargetLogOdds.apply(sessions, items, targets, buffer)


class _TargetLogOdds(torch.autograd.Function):
    """The target's logit, minus the log of the sum of exp(logit) over its rivals.

    Only the rivals go through the buffer's precision; the target's logit keeps that of the model.
    """

    @staticmethod
    def forward(
        ctx: Any, sessions: Tensor, items: Tensor, targets: Tensor, buffer: Tensor
    ) -> Tensor:
        low_items = items.to(buffer.dtype)
        rivals = torch.mm(low_items, sessions.to(buffer.dtype).T, out=buffer).exp_()  # [N, B]
        rivals.scatter_(0, targets[None], 0)
        total = rivals.sum(dim=0).to(sessions.dtype).clamp_(min=1e-30)
        target_items = items[targets]
        ctx.save_for_backward(sessions, low_items, targets, target_items, rivals, total)
        return (sessions * target_items).sum(dim=1) - total.log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        sessions, low_items, targets, target_items, rivals, total = ctx.saved_tensors
        gradient, total = gradient[:, None], total[:, None]
        # The division by `total` is done on [B, d], never on the buffer.
        mean_rival = (low_items.T @ rivals).T.to(sessions.dtype) / total
        pulls = gradient * sessions
        to_items = (rivals @ (-pulls / total).to(rivals.dtype)).to(sessions.dtype)
        to_items.index_add_(0, targets, pulls)
        return gradient * (target_items - mean_rival), to_items, None, None
