"""The softmax over the catalogue (Eq. 6), which is most of a step's work.

A target's rivals are all the other items. Two sums over them give the loss and every gradient.

Shapes: B examples, N items, d dimensions.
"""

from typing import Any, Protocol

import torch
from torch import Tensor

from mtaw import native
from mtaw.training.hardware import large_buffer


class Rivals(Protocol):
    def summarize(self, sessions: Tensor, items: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """[B]: the log of the sum of exp(logit). [B, d]: the mean item under those weights.

        `targets` are the rows of `items` to leave out, or -1.
        """

    def spread(self, sessions: Tensor, factors: Tensor, log_totals: Tensor) -> Tensor:
        """[N, d]: each item's share of each example's sum, times its factor and its session."""


def rivals_for(
    item_count: int,
    batch_size: int,
    dtype: torch.dtype,
    device: torch.device,
    *,
    bounded: bool = False,
) -> Rivals:
    if dtype == torch.int16:
        return IntegerRivals()
    return FloatRivals(large_buffer(item_count * batch_size, dtype, device), bounded)


def target_log_odds(
    rivals: Rivals,
    sessions: Tensor,
    items: Tensor,
    targets: Tensor,
    target_items: Tensor | None = None,
) -> Tensor:
    """[B]: log(p / (1 - p)) of each target under softmax(sessions @ items.T).

    Only the rivals go through a low precision; the target's logit keeps that of the model.
    `target_items` are the targets' own vectors, for where `items` may lack them.
    """
    return _TargetLogOdds.apply(rivals, sessions, items, targets, target_items)


class _TargetLogOdds(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        rivals: Rivals,
        sessions: Tensor,
        items: Tensor,
        targets: Tensor,
        own: Tensor | None,
    ) -> Tensor:
        ctx.rivals, ctx.targets = rivals, targets if own is None else None
        own = items[targets] if own is None else own
        log_totals, mean_rivals = rivals.summarize(sessions, items, targets)
        ctx.save_for_backward(sessions, own - mean_rivals, log_totals)
        return (sessions * own).sum(dim=1) - log_totals

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        sessions, from_rivals_to_target, log_totals = ctx.saved_tensors
        to_items = ctx.rivals.spread(sessions, -gradient, log_totals)
        to_own = gradient[:, None] * sessions
        if ctx.targets is not None:  # in place: autograd would make a second array of [N, d]
            to_items, to_own = to_items.index_add_(0, ctx.targets, to_own), None
        return None, gradient[:, None] * from_rivals_to_target, to_items, None, to_own


class FloatRivals:
    """Three matrix products and one `exp`, in a reused buffer. PyTorch is slower on tiles of it.

    Bounded logits, such as scaled cosines, are spared the passes that subtract their peak.
    """

    def __init__(self, buffer: Tensor, bounded: bool) -> None:
        self._buffer, self._bounded = buffer, bounded

    def summarize(self, sessions: Tensor, items: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        self._exponentials = self._buffer[: len(items) * len(sessions)].view(len(items), -1)
        low_items = items.to(self._buffer.dtype)
        torch.mm(low_items, sessions.to(low_items.dtype).T, out=self._exponentials)
        self._peaks = 0.0 if self._bounded else _subtract_peaks(self._exponentials, targets)
        totals = _exp_of_rivals(self._exponentials, targets).clamp_(min=1e-30)
        return totals.log() + self._peaks, (low_items.T @ self._exponentials / totals).T

    def spread(self, sessions: Tensor, factors: Tensor, log_totals: Tensor) -> Tensor:
        # The division by the totals is done on [B, d], never on the buffer.
        pulls = (factors * (self._peaks - log_totals).exp())[:, None] * sessions
        return (self._exponentials @ pulls.to(self._buffer.dtype)).to(sessions.dtype)


def _subtract_peaks(logits: Tensor, targets: Tensor) -> Tensor:
    """In place on [N, B]. Returns the highest logit among each example's rivals."""
    rows = targets[None].clamp(min=0)
    logits.scatter_(0, rows, logits.gather(0, rows).masked_fill_(targets >= 0, -1e4))
    peaks = logits.amax(dim=0)
    logits.sub_(peaks).clamp_(min=-60)  # the floor keeps out slow denormals
    return peaks.float()


def _exp_of_rivals(logits: Tensor, targets: Tensor) -> Tensor:
    """In place on [N, B], with 0 at the targets. Returns each example's sum."""
    totals = logits.new_zeros(len(targets), dtype=torch.float32)
    if logits.dtype == torch.bfloat16 and native.can_take(totals):
        native.call("exp_of_rivals", *logits.shape, targets, logits, totals)
        return totals
    rows = targets[None].clamp(min=0)
    logits.exp_()
    logits.scatter_(0, rows, logits.gather(0, rows) * (targets < 0))
    return totals.add_(logits.sum(dim=0))


class IntegerRivals:
    """The same in int16, on the native kernels. It takes logits of any size."""

    def __init__(self) -> None:
        self._memory = torch.empty(0, dtype=torch.uint8)

    def summarize(self, sessions: Tensor, items: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        self._sizes = len(sessions), *items.shape
        needed = native.call("workspace_bytes", *self._sizes)
        if needed > len(self._memory):
            self._memory = large_buffer(needed, torch.uint8, sessions.device)
        log_totals, means = sessions.new_empty(len(sessions)), sessions.new_empty(sessions.shape)
        inputs = sessions.contiguous(), items.contiguous(), targets.contiguous()
        native.call("summarize", self._memory, *self._sizes, *inputs, log_totals, means)
        return log_totals, means

    def spread(self, sessions: Tensor, factors: Tensor, log_totals: Tensor) -> Tensor:
        directions = (factors.sign()[:, None] * sessions).contiguous()
        log_weights = factors.abs().log() - log_totals
        result = sessions.new_empty(self._sizes[1:])
        native.call("spread", self._memory, *self._sizes, directions, log_weights, result)
        return result
