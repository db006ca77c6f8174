"""Dropout and L2 normalisation."""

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
    """As `F.normalize` along the last axis, whose division has a slower backward pass."""
    return vectors * vectors.norm(dim=-1, keepdim=True).clamp(min=1e-12).reciprocal()
