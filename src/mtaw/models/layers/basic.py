"""Dropout and L2 normalisation."""

from typing import Any

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """`nn.Dropout` draws a float for each value, which on a CPU costs as much as the softmax."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = round(rate * 256) / 256  # so that one random byte decides

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return values
        words = values.new_empty(values.numel() // 8 + 1, dtype=torch.int64)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()]
        kept = torch.ge(
            draws.view(values.shape), int(256 * self.rate), out=values.new_empty(values.shape)
        )
        return values * kept.div_(1 - self.rate)


def unit_length(vectors: Tensor) -> Tensor:
    """`F.normalize` along the last axis."""
    return UnitLength.apply(vectors)


class UnitLength(torch.autograd.Function):
    """Autograd's own backward pass makes several copies of the item table in every step."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        inverse_length = vectors.norm(dim=-1, keepdim=True).clamp(min=1e-12).reciprocal()
        ctx.save_for_backward(units := vectors * inverse_length, inverse_length)
        return units

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        units, inverse_length = ctx.saved_tensors
        result = gradient * units
        along_unit = result.sum(dim=-1, keepdim=True)
        return torch.addcmul(gradient, units, along_unit, value=-1, out=result).mul_(inverse_length)
