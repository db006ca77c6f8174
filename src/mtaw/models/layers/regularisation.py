"""Standard layers that take most of an encoder's time. `fused.py` has their quicker twins."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.models import fused


class Dropout(nn.Module):
    """`nn.Dropout` draws a float for each value, which on a CPU costs as much as the softmax."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = round(rate * 256) / 256  # so that one random byte decides

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return values
        if fused.applies_to(values):
            return fused.Dropout.apply(values, self.rate)
        if not values.is_cpu:
            return F.dropout(values, self.rate)
        words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()]
        kept = torch.ge(
            draws.view(values.shape), int(256 * self.rate), out=torch.empty_like(values)
        )
        return values * kept.div_(1 - self.rate)


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        if fused.applies_to(values):
            return fused.Linear.apply(values, self.weight, self.bias, False)
        return super().forward(values)


class MLP(nn.Sequential):
    """Of `nn.Linear` layers, each of which an `nn.ReLU` may follow."""

    def forward(self, values: Tensor) -> Tensor:
        if not fused.applies_to(values):
            return super().forward(values)
        for layer, following in pairwise([*self, None]):
            if not isinstance(layer, nn.ReLU):
                assert isinstance(layer, nn.Linear)
                has_relu = isinstance(following, nn.ReLU)
                values = fused.Linear.apply(values, layer.weight, layer.bias, has_relu)
        return values


class L2Norm(nn.Module):
    """Each vector scaled to length 1, and then dropout."""

    def __init__(self, dropout: float = 0) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)

    def forward(self, vectors: Tensor) -> Tensor:
        if fused.applies_to(vectors):
            return fused.UnitRows.apply(vectors, self.dropout.rate if self.training else 0)
        return self.dropout(fused.PlainUnitRows.apply(vectors))
