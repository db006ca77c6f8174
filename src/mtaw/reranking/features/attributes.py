"""How like the candidate is to the session's products, in each column of the product table.

Shapes: B prefixes, K candidates, M items, C columns.
"""

import numpy as np

from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.reranking.candidates import Query, Shortlist
from mtaw.reranking.compiled import SparseRows, entry_point
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features.group import FeatureGroup
from mtaw.reranking.tally import new_tally, row_of, slot_of

# The mean cosine with these items. In the session and the history, each step back fades.
LIKENESSES = ("like_current", "like_previous", "like_session", "like_history")
OF_NUMBERS = ("above_current", "from_current", "from_session")
OF_COLUMNS = LIKENESSES + OF_NUMBERS
FADING, HISTORY_CLICKS = 0.85, 10
MAX_COLUMNS = 12  # the first; each takes memory for every candidate that the ranker learns from


class AttributeFeatures(FeatureGroup):
    def __init__(self, learnt: EventIndex, products: Products | None) -> None:
        assert products
        self._column_count = len(products.catalogue.kinds)
        self._tf_idf = SparseRows.of(products.tf_idf)
        self._columns = products.tokens.columns.astype(np.int32)
        numbers = [products.numbers(name) for name in _numbers(products)]
        self._numbers = np.full((len(products) + 1, len(numbers)), np.nan, np.float32)
        self._numbers[:-1] = np.reshape(numbers, (-1, len(products))).T

    @classmethod
    def applies_to(cls, examples: Examples) -> bool:
        return examples.products is not None

    @classmethod
    def names_with(cls, products: Products | None) -> tuple[str, ...]:
        if not products:
            return ()
        return (
            *(f"{column}_{name}" for column in _columns(products) for name in LIKENESSES),
            *(f"{column}_{name}" for name in OF_NUMBERS for column in _numbers(products)),
        )

    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        query, candidates = shortlist.query, shortlist.candidates
        cosines = np.zeros((*candidates.shape, self._column_count, len(LIKENESSES)), np.float32)
        _add_cosines(self._tf_idf, self._columns, query, candidates, cosines)
        cosines = np.sqrt(cosines[:, :, :MAX_COLUMNS].reshape(*candidates.shape, -1))
        if not self._numbers.shape[1]:
            return cosines
        own, clicked = (self._numbers.take(i, 0, mode="clip") for i in (candidates, query.prefixes))
        counts = (np.arange(clicked.shape[1]) < query.lengths[:, None])[..., None] & ~np.isnan(
            clicked
        )
        with np.errstate(invalid="ignore"):
            mean = clicked.sum(axis=1, where=counts) / counts.sum(axis=1, dtype=np.float32)
        above = own - clicked[:, -1:]
        gaps = np.concatenate([above, np.abs(above), np.abs(own - mean[:, None])], axis=2)
        return np.concatenate([cosines, np.where(np.isnan(gaps), 0, np.tanh(gaps))], axis=2)


def _columns(products: Products) -> list[str]:
    return list(products.catalogue.kinds)[:MAX_COLUMNS]


def _numbers(products: Products) -> list[str]:
    return [name for name in _columns(products) if products.catalogue.kinds[name] == "number"]


@entry_point
def _add_cosines(
    tf_idf: SparseRows,  # [M, tokens]
    columns: np.ndarray,  # by token
    query: Query,
    candidates: np.ndarray,
    cosines: np.ndarray,  # [B, K, C, likenesses]
) -> None:
    starts, tokens, weights = tf_idf
    item_count = len(starts) - 1
    for row in range(len(candidates)):
        prefix, history = query.prefixes[row][: query.lengths[row]], query.histories[row]
        groups = prefix[-1:], prefix[-2:-1], prefix, history[:HISTORY_CLICKS][::-1].copy()
        most = 0
        for items in groups:
            for item in items:
                most += starts[item + 1] - starts[item] if 0 <= item < item_count else 0
        profile = new_tally(most, np.int64(len(groups)))
        for group in range(len(groups)):
            total, weight = 0.0, 1.0
            for item in groups[group][::-1]:
                if 0 <= item < item_count:
                    for place in range(starts[item], starts[item + 1]):
                        entry = row_of(profile, tokens[place])
                        profile.sums[entry, group] += weight * weights[place]
                    total, weight = total + weight, weight * FADING
            for entry in range(profile.size[0]):
                profile.sums[entry, group] /= max(total, 1)
        for candidate in range(candidates.shape[1]):
            item = candidates[row, candidate]
            if 0 <= item < item_count:
                for place in range(starts[item], starts[item + 1]):
                    entry = profile.rows[slot_of(profile, tokens[place])]
                    if entry >= 0:
                        for group in range(len(groups)):
                            product = weights[place] * profile.sums[entry, group]
                            cosines[row, candidate, columns[tokens[place]], group] += product
