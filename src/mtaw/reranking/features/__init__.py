"""The ranker's features, a file for each group.

A saved model lists the names of its features, and gets exactly those. So adding one breaks no saved
model, but a released feature must keep its meaning. The groups here run on the host. Those in
`network.py` run on the model's device, and come first.
"""

from collections.abc import Sequence

import numpy as np

from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.errors import UserError
from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features.attributes import OF_COLUMNS, AttributeFeatures
from mtaw.reranking.features.event_types import EventTypeFeatures
from mtaw.reranking.features.group import FeatureGroup
from mtaw.reranking.features.history import HistoryFeatures
from mtaw.reranking.features.items import ItemFeatures
from mtaw.reranking.features.past_sessions import LiveSignalFeatures, PastSessionFeatures
from mtaw.reranking.features.prefix import PrefixFeatures
from mtaw.reranking.features.trends import TrendFeatures

GROUPS: tuple[type[FeatureGroup], ...] = (
    PastSessionFeatures,
    PrefixFeatures,
    ItemFeatures,
    LiveSignalFeatures,
    TrendFeatures,
    EventTypeFeatures,
    HistoryFeatures,
    AttributeFeatures,
)


def features_for(examples: Examples) -> list[str]:
    """The names of those that a ranker can learn from such examples."""
    groups = [group for group in GROUPS if group.applies_to(examples)]
    return [name for group in groups for name in group.names_with(examples.products)]


class HostFeatures:
    def __init__(self, learnt: EventIndex, products: Products | None, names: Sequence[str]) -> None:
        groups = [group for group in GROUPS if set(group.names_with(products)) & set(names)]
        computed = [name for group in groups for name in group.names_with(products)]
        missing = [name for name in names if name not in computed]
        # Scored without its product table, a model finds no candidate like any other.
        if unknown := [name for name in missing if products or not name.endswith(OF_COLUMNS)]:
            raise UserError(f"This model needs a newer mtaw, with the features {unknown}.")
        self._groups, self._missing = [group(learnt, products) for group in groups], len(missing)
        computed += missing
        self._columns = None if computed == list(names) else [computed.index(n) for n in names]

    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        zeros = np.zeros((*shortlist.candidates.shape, self._missing), np.float32)
        features = np.concatenate([*(group(index, shortlist) for group in self._groups), zeros], 2)
        return features if self._columns is None else features.take(self._columns, axis=2)
