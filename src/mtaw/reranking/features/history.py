"""How the visitor's earlier sessions clicked the candidate, each as log(1 + x)."""

import numpy as np

from mtaw.data.examples import Examples
from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.compiled import entry_point, holds
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features.group import FeatureGroup


class HistoryFeatures(FeatureGroup):
    names = (
        "history_clicks",
        "history_recency",  # 1 for its last item, 1/2 for the one before, and so on
        "history_clicks_near_current",
        "history_length",
        "share_of_prefix_in_history",
    )

    @classmethod
    def applies_to(cls, examples: Examples) -> bool:
        return examples.histories is not None and bool(examples.histories.lengths.any())

    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        counts, query = self.zeros(shortlist), shortlist.query
        _count(query.prefixes, query.lengths, query.histories, shortlist.candidates, counts)
        return np.log1p(counts, out=counts)


@entry_point
def _count(
    prefixes: np.ndarray,
    lengths: np.ndarray,
    histories: np.ndarray,
    candidates: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in range(len(histories)):
        history, current, shared, length = histories[row], prefixes[row, -1], 0, 0
        for place in range(lengths[row]):
            shared += holds(history, prefixes[row, place])
        while length < len(history) and history[length] >= 0:
            length += 1
        for back in range(length - 1, -1, -1):
            is_near = holds(history[max(back - 2, 0) : back + 3], current)
            for column in range(candidates.shape[1]):
                if candidates[row, column] == history[back]:
                    counts[row, column, 0] += 1
                    counts[row, column, 1] = 1 / (1 + back)
                    counts[row, column, 2] += is_near
        for column in range(candidates.shape[1]):
            counts[row, column, 3], counts[row, column, 4] = length, shared / lengths[row]
