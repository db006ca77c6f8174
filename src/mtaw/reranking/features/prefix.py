"""How the prefix has clicked the candidate, and how much it repeats itself, each as log(1 + x)."""

import numpy as np

from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.compiled import entry_point, holds
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features.group import FeatureGroup


class PrefixFeatures(FeatureGroup):
    names = (
        "clicks",
        "recency",  # 1 for the current item, 1/2 for the one before, and so on
        "faded_clicks",
        "clicks_after_current",
        "clicks_before_current",
        "clicks_after_same_pair",
        # These are the same for all of a prefix's candidates.
        "prefix_length",
        "prefix_variety",
        "current_item_clicks",
        "prefix_faded_returns",
        "prefix_reload_share",
    )

    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        counts, query = self.zeros(shortlist), shortlist.query
        _count(query.prefixes, query.lengths, shortlist.candidates, counts)
        return np.log1p(counts, out=counts)


@entry_point
def _count(
    prefixes: np.ndarray, lengths: np.ndarray, candidates: np.ndarray, counts: np.ndarray
) -> None:
    for row in range(len(prefixes)):
        prefix, length = prefixes[row], lengths[row]
        current = prefix[length - 1]
        distinct = current_clicks = returns = reloads = 0.0
        for place in range(length):
            is_return = holds(prefix[:place], prefix[place])
            distinct += not is_return
            current_clicks += prefix[place] == current
            returns = 0.7 * returns + is_return
            reloads += place > 0 and prefix[place] == prefix[place - 1]
        of_prefix = float(length), distinct / length, current_clicks, returns, reloads / length
        for column in range(candidates.shape[1]):
            clicks = recency = faded = after = before = same_pair = 0.0
            for place in range(length):
                if prefix[place] == candidates[row, column]:
                    clicks += 1
                    recency = 1 / (length - place)
                    faded += 0.8 ** (length - 1 - place)
                    before += place < length - 1 and prefix[place + 1] == current
                    if place > 0 and prefix[place - 1] == current:
                        after += 1
                        same_pair += place > 1 and prefix[place - 2] == prefix[length - 2]
            values = (clicks, recency, faded, after, before, same_pair) + of_prefix  # noqa: RUF005
            for number in range(len(values)):
                counts[row, column, number] = values[number]
