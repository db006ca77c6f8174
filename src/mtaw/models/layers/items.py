"""The item encoder: an item's vector is its id's embedding, plus those of its attributes' tokens.

Shapes: N items, V tokens, F tokens of one item at most, d dimensions.
"""

from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor, nn

from mtaw.data.products import Products, as_matrix

MAX_VOCABULARY = 20_000  # the commonest tokens
RIDGE, REGRESSED_ITEMS, REGRESSION_STEPS = 1, 200_000, 10


class ItemEncoder(nn.Module):
    def __init__(self, item_count: int, dimension: int, id_dropout: float = 0) -> None:
        super().__init__()
        self.ids, self.id_dropout = embedding(item_count, dimension), id_dropout
        self.attributes: AttributeBag | None = None
        self.register_load_state_dict_pre_hook(_take_any_saved_attributes)

    def forward(self, items: Tensor | None = None) -> Tensor:
        """The vectors of these items, or [N, d] for all."""
        vectors = self.ids.weight if items is None else self.ids(items)
        if self.attributes is None:
            return vectors
        if self.training:  # so that the attributes alone learn to place an item with no clicks
            vectors = vectors * (torch.rand_like(vectors[..., :1]) >= self.id_dropout)
        return vectors + self.attributes(items)

    @torch.no_grad()
    def start_attributes(self) -> None:
        """Move to the tokens all that they can explain of the ids' vectors, by ridge regression.

        So a cold product has its place from the first step, however soon training stops.
        """
        if (bag := self.attributes) is None:
            return
        shares = as_matrix(bag.tokens.numpy(), bag.shares.numpy(), len(bag.weight))
        (clicked,) = np.nonzero(bag.is_clicked.numpy())
        sample = clicked[:: len(clicked) // REGRESSED_ITEMS + 1]
        inputs, shape = shares[sample], bag.weight.shape

        def gram(flat: np.ndarray) -> np.ndarray:
            return (inputs.T @ (inputs @ flat.reshape(shape))).ravel() + RIDGE * flat

        wanted = (inputs.T @ self.ids.weight.numpy()[sample]).ravel()
        diagonal = np.repeat(inputs.power(2).sum(axis=0) + RIDGE, shape[1])
        system, scaling = (
            LinearOperator((len(wanted),) * 2, product, dtype=np.float32)
            for product in (gram, lambda flat: flat / diagonal)
        )
        weight = cg(system, wanted, M=scaling, maxiter=REGRESSION_STEPS)[0].reshape(shape)
        bag.weight.copy_(torch.from_numpy(weight))
        self.ids.weight -= torch.from_numpy(shares @ weight)


class AttributeBag(nn.Module):
    keys: Tensor  # [V], sorted
    tokens: Tensor  # [N, F]
    shares: Tensor  # [N, F]: 0 at the padding
    is_clicked: Tensor  # [N]: any other item's id has learnt nothing, and counts as zero

    def __init__(self, weight: Tensor, **buffers: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        for name, values in buffers.items():
            self.register_buffer(name, values)

    @classmethod
    def of(cls, products: Products, clicks: np.ndarray, dimension: int) -> Self:
        """It learns the tokens that clicked items share, and starts at zero."""
        counts = products.tokens.present[np.flatnonzero(clicks)].sum(axis=0)
        commonest = np.lexsort([products.tokens.keys, -counts])[:MAX_VOCABULARY]
        keys = np.sort(products.tokens.keys[commonest[counts[commonest] > 1]])
        matrix = products.token_shares(keys)[: len(clicks)]
        sizes = np.diff(matrix.indptr)
        is_token = np.arange(max(sizes.max(), 1)) < sizes[:, None]
        tokens, shares = np.zeros(is_token.shape, np.int32), np.zeros(is_token.shape, np.float32)
        tokens[is_token], shares[is_token] = matrix.indices, matrix.data
        buffers = {"keys": keys, "tokens": tokens, "shares": shares, "is_clicked": clicks > 0}
        weight = torch.zeros(max(len(keys), 1), dimension)
        return cls(weight, **{name: torch.from_numpy(values) for name, values in buffers.items()})

    def forward(self, items: Tensor | None) -> Tensor:
        rows = slice(None) if items is None else items.flatten()
        sums = F.embedding_bag(
            self.tokens[rows], self.weight, mode="sum", per_sample_weights=self.shares[rows]
        )
        return sums if items is None else sums.unflatten(0, items.shape)


def _take_any_saved_attributes(
    encoder: ItemEncoder, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    prefix += "attributes."
    saved = {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
    if saved and encoder.attributes is None:
        encoder.attributes = AttributeBag(**saved)


def embedding(count: int, dimension: int) -> nn.Embedding:
    table = nn.Embedding(count, dimension)
    nn.init.uniform_(table.weight, -(dimension**-0.5), dimension**-0.5)
    return table
