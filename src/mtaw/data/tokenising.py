"""A product table's values as tokens.

A token is a category, a path up to one of its levels, a tag, a word or a band of numbers.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from scipy.sparse import csr_array, hstack

from mtaw.data.catalogue import Catalogue, Kind

MAX_TOKENS, MAX_CHARACTERS = 24, 400  # of one value
BANDS_PER_E_FOLD = 2
# Scripts that put no spaces between words get a token for each character.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"


def tokenise(catalogue: Catalogue) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """The parts of `Tokens`, by the table's rows and with an empty last row."""
    table, kinds = catalogue.table, catalogue.kinds
    blocks = [csr_array((len(table) + 1, 0), dtype=bool)]
    keys: list[int] = []
    for name, kind in kinds.items():
        rows, texts = _tokens(table[name].combine_chunks(), kind)
        coded = texts.dictionary_encode()
        shape = len(table) + 1, len(coded.dictionary)
        ones = np.ones(len(rows), dtype=bool)
        blocks.append(csr_array((ones, (rows, coded.indices.to_numpy())), shape))
        named = (f"{name}={text}".encode() for text in coded.dictionary.to_pylist())
        keys += map(xxhash.xxh3_64_intdigest, named)
    columns = np.repeat(np.arange(len(kinds)), [block.shape[1] for block in blocks[1:]])
    return hstack(blocks, format="csr"), np.array(keys, np.uint64).view(np.int64), columns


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
