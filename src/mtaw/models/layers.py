"""Two standard layers, rewritten because each step applies them to the whole item table."""

from typing import Any

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """Dropout that draws one random byte a value, so its rate is rounded to 256ths.

    `nn.Dropout` draws a float for each value, which on a CPU costs as much as the softmax.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.threshold = round(rate * 256)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.threshold:
            return values
        words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()]
        kept = torch.ge(draws.view(values.shape), self.threshold, out=torch.empty_like(values))
        return values * kept.mul_(256 / (256 - self.threshold))


def l2_norm(vectors: Tensor) -> Tensor:
    """`F.normalize` along the last axis, with a backward pass that allocates once."""
    return _L2Norm.apply(vectors)


class _L2Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        inverse_length = vectors.norm(dim=-1, keepdim=True).clamp_(min=1e-12).reciprocal_()
        units = vectors * inverse_length
        ctx.save_for_backward(units, inverse_length)
        return units

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        units, inverse_length = ctx.saved_tensors
        result = gradient * units
        along_unit = result.sum(dim=-1, keepdim=True)
        return torch.addcmul(gradient, units, along_unit, value=-1, out=result).mul_(inverse_length)
