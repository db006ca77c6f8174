"""The products most like the current item, by the TF-IDF cosines of their attributes.

Shapes: B prefixes, K items in a list, M items, V tokens.
"""

import numpy as np

from mtaw.data.products import Products
from mtaw.data.schema import NO_ITEM
from mtaw.reranking.compiled import SparseRows, entry_point
from mtaw.reranking.tally import new_tally, row_of, strongest

ITEMS_PER_TOKEN = 300  # the most clicked, so that a common token costs no more than a rare one


class Alike:
    def __init__(self, products: Products, clicks: np.ndarray) -> None:
        order = np.argsort(-np.pad(clicks, (0, len(products) - len(clicks))), kind="stable")
        by_token = SparseRows.of(products.tf_idf[order].T.tocsr())
        self._by_token = by_token._replace(columns=order[by_token.columns].astype(np.int32))
        self._by_item = SparseRows.of(products.tf_idf)

    def __call__(self, current: np.ndarray, k: int, allowed: np.ndarray) -> np.ndarray:
        """[B, K], padded with `NO_ITEM`."""
        lists = np.full((len(current), k), NO_ITEM)
        _fill(self._by_item, self._by_token, current.copy(), allowed, lists)
        return lists


@entry_point
def _fill(
    by_item: SparseRows,
    by_token: SparseRows,
    current: np.ndarray,
    allowed: np.ndarray,
    lists: np.ndarray,
) -> None:
    for row in np.flatnonzero(current < len(by_item.starts) - 1):
        own = range(by_item.starts[current[row]], by_item.starts[current[row] + 1])
        tally = new_tally(np.int64(len(own) * ITEMS_PER_TOKEN), np.int64(1))
        for place in own:
            start, stop = by_token.starts[by_item.columns[place] :][:2]
            for other in range(start, min(stop, start + ITEMS_PER_TOKEN)):
                item = by_token.columns[other]
                if item != current[row] and allowed[min(item, len(allowed) - 1)]:
                    entry = row_of(tally, item)
                    tally.sums[entry, 0] += by_item.values[place] * by_token.values[other]
        best = strongest(tally, np.int64(0), lists.shape[1])
        for place in range(len(best)):
            lists[row, place] = tally.keys[best[place]]
