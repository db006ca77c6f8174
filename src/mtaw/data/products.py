"""A product table by item index, with its attributes as tokens.

A token is a category, a path up to one of its levels, a tag, a word or a band of numbers.

Shapes: M items, V tokens.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from scipy.sparse import csr_array, hstack

from mtaw.data.catalogue import ITEM, Catalogue, Kind
from mtaw.files import array_digest

MAX_TOKENS, MAX_CHARACTERS = 24, 400  # of one value
BANDS_PER_E_FOLD = 2
# Scripts that put no spaces between words get a token for each character.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"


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
    catalogue: Catalogue
    rows: np.ndarray  # [M]: each one's row in the table, or -1

    @classmethod
    def of(cls, vocabulary: list[str], catalogue: Catalogue) -> Self:
        """The others are sorted by id, so their indices say nothing of which get clicked."""
        if not catalogue:
            return cls(vocabulary, catalogue, np.full(len(vocabulary), -1))
        listed = catalogue.table[ITEM].combine_chunks()
        rows = pc.index_in(pa.array(vocabulary, listed.type), listed).fill_null(-1).to_numpy()
        if catalogue.from_log:  # a live site would not know the attributes of any other item
            return cls(vocabulary, catalogue, rows)
        others = np.delete(np.arange(len(catalogue)), rows[rows >= 0])
        return cls(vocabulary + listed.take(others).to_pylist(), catalogue, np.r_[rows, others])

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
        table, kinds = self.catalogue.table, self.catalogue.kinds
        blocks = [csr_array((len(table) + 1, 0), dtype=bool)]
        keys: list[int] = []
        for name, kind in kinds.items():
            rows, texts = _tokens(table[name].combine_chunks(), kind)
            coded = texts.dictionary_encode()
            shape = len(table) + 1, len(coded.dictionary)  # the last row stands for -1
            ones = np.ones(len(rows), dtype=bool)
            blocks.append(csr_array((ones, (rows, coded.indices.to_numpy())), shape))
            named = (f"{name}={text}".encode() for text in coded.dictionary.to_pylist())
            keys += map(xxhash.xxh3_64_intdigest, named)
        columns = np.repeat(np.arange(len(kinds)), [block.shape[1] for block in blocks[1:]])
        present = hstack(blocks, format="csr")[self.rows]
        return Tokens(present, np.array(keys, np.uint64).view(np.int64), columns)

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


def _tokens(values: pa.Array, kind: Kind) -> tuple[np.ndarray, pa.Array]:
    """The row and the text of each of a column's tokens.

    >>> _tokens(pa.array([["Shoes", "Boots"]]), "path")[1].to_pylist()
    ['shoes', 'shoes/boots']
    >>> _tokens(pa.array(["Red T-shirt, 红色", None]), "text")[1].to_pylist()
    ['red', 't', 'shirt', '红', '色']
    """
    rows = np.arange(len(values))
    if kind == "number":  # in two sets of bands, so that near numbers always share one
        bands = BANDS_PER_E_FOLD * np.arcsinh(values.to_numpy(zero_copy_only=False))
        both = np.r_[np.floor(bands), np.floor(bands + 0.5) - 0.5]
        rows, values = np.tile(rows, 2), pa.array(both, from_pandas=True).cast(pa.string())
    elif kind == "path":
        depths = pc.list_value_length(values).fill_null(0).to_numpy().clip(max=MAX_TOKENS)
        levels = [np.flatnonzero(depths > depth) for depth in range(depths.max(initial=1))]
        paths = [pc.list_slice(values.take(at), 0, n) for n, at in enumerate(levels, start=1)]
        rows, values = np.concatenate(levels), pc.binary_join(pa.concat_arrays(paths), "/")
    elif kind in ("tags", "text"):
        if kind == "text":
            text = pc.utf8_slice_codeunits(values, 0, MAX_CHARACTERS)
            text = pc.replace_substring_regex(text, rf"({UNSPACED})|[^\pL\pN\pM ]+", r" \1 ")
            values = pc.utf8_split_whitespace(text)
        values = pc.list_slice(values, 0, MAX_TOKENS)
        rows, values = pc.list_parent_indices(values).to_numpy(), pc.list_flatten(values)
    is_token = pc.not_equal(values, "").fill_null(False)
    return rows[np.asarray(is_token)], pc.utf8_lower(values.filter(is_token))
