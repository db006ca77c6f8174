"""An item's clicks among the latest events, and since training, each as log(1 + x)."""

import numpy as np

from mtaw.data.examples import Examples
from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.compiled import entry_point
from mtaw.reranking.event_index import (
    ALL_ITEMS,
    NO_EVENT,
    is_before,
    EventIndex,
    clicks_before,
    first_since,
    time_of_latest,
)
from mtaw.reranking.features.group import FeatureGroup

WINDOWS = (150, 1000, 6000, 40_000)  # events
ENOUGH_OBSERVED, LATEST_CLICKS = 500, 40


class TrendFeatures(FeatureGroup):
    names = (
        *(f"clicks_in_latest_{window}" for window in WINDOWS),
        "observed_clicks",
        "learnt_clicks",
        "move_share",  # of its latest clicks: those that did not begin a session
        "exit_share",  # and those that ended one
        "current_item_observed_clicks",
        "current_item_learnt_clicks",
        "liveness",  # from 0 for a frozen index, to 1
    )

    @classmethod
    def applies_to(cls, examples: Examples) -> bool:
        return examples.are_moves

    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        counts, query = self.zeros(shortlist), shortlist.query
        _count(index, query.prefixes, query.times, shortlist.candidates, counts)
        return np.log1p(counts, out=counts)


@entry_point
def _count(
    index: EventIndex,
    prefixes: np.ndarray,
    times: np.ndarray,
    candidates: np.ndarray,
    counts: np.ndarray,
) -> None:
    starts, trained = np.empty(len(WINDOWS), np.int64), index.learnt_until + 1
    for row in range(len(candidates)):
        time = times[row]
        for window in range(len(WINDOWS)):
            starts[window] = time_of_latest(index, WINDOWS[window], time)
        start, stop = clicks_before(index, ALL_ITEMS, time)
        liveness = min((stop - start - index.learnt) / ENOUGH_OBSERVED, 1.0)
        start, stop = clicks_before(index, prefixes[row, -1], time)
        since = first_since(index.posting_times, start, stop, trained)
        of_prefix = float(stop - since), float(since - start), liveness
        for column in range(candidates.shape[1]):
            if candidates[row, column] < 0:
                break
            start, stop = clicks_before(index, candidates[row, column], time)
            since = start
            for window in range(len(WINDOWS) - 1, -1, -1):
                since = first_since(index.posting_times, since, stop, starts[window])
                counts[row, column, window] = stop - since
            since = first_since(index.posting_times, start, stop, trained)
            moves, exits, count = 0.6, 0.3, min(stop - start, LATEST_CLICKS)
            for posting in range(stop - count, stop):
                event = index.events[index.postings[posting]]
                moves += event.previous != NO_EVENT
                exits += event.next == NO_EVENT or not is_before(index, event.next, time)
            own = (
                float(stop - since),
                float(since - start),
                moves / (count + 1),
                exits / (count + 1),
            )
            values = own + of_prefix
            for number in range(len(values)):
                counts[row, column, len(WINDOWS) + number] = values[number]
