"""The item encoder: an item's vector is the sum of its id's embedding and of its features' blocks.

Shapes: N items, F numbers or tokens for each, d dimensions.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.data.schema import NO_ITEM


class ItemEncoder(nn.Module):
    def __init__(self, item_count: int, dimension: int) -> None:
        super().__init__()
        self.ids = embedding(item_count, dimension)
        self.features = nn.ModuleDict()

    def add_feature(self, name: str, values: Tensor) -> None:
        """`values` is [N, F]: numbers, or the indices of tokens such as tags, padded with -1."""
        self.features[name] = FeatureBlock(values, self.ids.embedding_dim)

    def forward(self, items: Tensor | None = None) -> Tensor:
        """The vectors of these items, or [N, d] for all."""
        vectors = self.ids.weight if items is None else self.ids(items)
        for block in self.features.values():
            vectors = vectors + block(items)
        return vectors


class FeatureBlock(nn.Module):
    """It starts at zero, so that adding a feature changes no score until it is trained."""

    values: Tensor

    def __init__(self, values: Tensor, dimension: int) -> None:
        super().__init__()
        self.register_buffer("values", values)
        inputs = values.shape[1] if values.is_floating_point() else int(values.max()) + 1
        self.weight = nn.Parameter(torch.zeros(inputs, dimension))

    def forward(self, items: Tensor | None) -> Tensor:
        values = self.values if items is None else self.values[items]
        if values.is_floating_point():
            return values @ self.weight
        tokens = F.embedding(values.clamp(min=0), self.weight) * (values != NO_ITEM).unsqueeze(-1)
        return tokens.sum(dim=-2)


def embedding(count: int, dimension: int) -> nn.Embedding:
    table = nn.Embedding(count, dimension)
    nn.init.uniform_(table.weight, -(dimension**-0.5), dimension**-0.5)
    return table
