"""A product table by item index, with its attributes as tokens.

Shapes: M items, V tokens.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mtaw.files import array_digest

if TYPE_CHECKING:  # training needs no PyArrow
    from mtaw.data.catalogue import Catalogue


class Tokens(NamedTuple):
    present: csr_array  # [M, V]: 1 where an item has a token
    keys: np.ndarray  # [V]: a hash of its column and its text, the same in every table
    columns: np.ndarray  # [V]: its column's place in the catalogue's `kinds`

    def weighted(self, weights: np.ndarray) -> csr_array:
        """[M, V]: these weights of the tokens, scaled to length 1 for each item and column."""
        matrix = self.present.astype(np.float32)
        values, rows = weights[matrix.indices], matrix.tocoo().row.astype(np.int64)
        groups = rows * (self.columns.max(initial=0) + 1) + self.columns[matrix.indices]
        matrix.data[:] = values / np.sqrt(np.bincount(groups, values**2))[groups]
        return matrix


@dataclass(frozen=True)
class Products:
    ids: list[str]  # [M]: a vocabulary's items, and then the table's others
    catalogue: "Catalogue"
    rows: np.ndarray  # [M]: each one's row in the table, or -1

    @classmethod
    def of(cls, vocabulary: list[str], catalogue: "Catalogue") -> Self:
        """The others are sorted by id, so their indices say nothing of which get clicked."""
        rows = catalogue.rows_of(vocabulary)
        if catalogue.from_log:  # a live site would not know the attributes of any other item
            return cls(vocabulary, catalogue, rows)
        others = np.delete(np.arange(len(catalogue)), rows[rows >= 0])
        ids = vocabulary + list(map(catalogue.item_ids.__getitem__, others.tolist()))
        return cls(ids, catalogue, np.r_[rows, others])

    def __len__(self) -> int:
        return len(self.ids)

    def known_to(self, item_count: int) -> "Products":
        """For a model that has learnt only the first items of the vocabulary."""
        if not self.catalogue.from_log or item_count >= len(self):
            return self
        return Products(self.ids[:item_count], self.catalogue, self.rows[:item_count])

    def by_item(self, of_rows: np.ndarray, missing: object) -> np.ndarray:
        """[M], from a value for each row of the table."""
        return np.append(of_rows, np.array(missing, of_rows.dtype))[self.rows]

    def available(self) -> np.ndarray:
        """[M]: false for an item that has left the table, or is out of stock."""
        says_nothing = self.catalogue.from_log or not len(self.catalogue)
        return self.by_item(self.catalogue.in_stock(), missing=says_nothing)

    def numbers(self, column: str) -> np.ndarray:
        """[M]: on a log scale, and NaN where missing."""
        values = self.catalogue.table[column].to_numpy().astype(np.float64)
        return self.by_item(np.arcsinh(values).astype(np.float32), missing=np.nan)

    @cached_property
    def tokens(self) -> Tokens:
        from mtaw.data.tokenising import tokenise

        present, keys, columns = tokenise(self.catalogue)
        return Tokens(present[self.rows], keys, columns)

    def token_shares(self, keys: np.ndarray) -> csr_array:
        """[M, keys]: these tokens' weights in each item's vector. Every column counts alike."""
        _, own, learnt = np.intersect1d(self.tokens.keys, keys, return_indices=True)
        shape = len(self.tokens.keys), max(len(keys), 1)
        to_learnt = csr_array((np.ones(len(own), np.float32), (own, learnt)), shape)
        return (self.tokens.weighted(np.ones(shape[0])) @ to_learnt).sorted_indices()

    @cached_property
    def tf_idf(self) -> csr_array:
        """[M, V]: the product of two rows is the sum of their columns' cosines."""
        counts = self.tokens.present.sum(axis=0)
        return self.tokens.weighted(np.log1p(len(self.catalogue) / np.maximum(counts, 1)))

    def digest(self) -> str:
        present = self.tokens.present
        numbers = [name for name, kind in self.catalogue.kinds.items() if kind == "number"]
        keys = self.tokens.keys[present.indices]
        return array_digest(self.rows, present.indptr, keys, *map(self.numbers, numbers))


def as_matrix(tokens: np.ndarray, shares: np.ndarray, token_count: int) -> csr_array:
    """[items, tokens], from each item's row of tokens and of their shares."""
    parts = shares.ravel(), tokens.ravel(), np.arange(len(tokens) + 1) * tokens.shape[1]
    return csr_array(parts, (len(tokens), token_count), copy=True)
