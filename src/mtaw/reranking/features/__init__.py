"""The ranker's features, a file for each group.

A saved model lists the names of its features, and gets exactly those. So adding one breaks no saved
model, but a released feature must keep its meaning. The groups here run on the host. Those in
`network.py` run on the model's device, and come first.
"""

from collections.abc import Sequence

import numpy as np

from mtaw.errors import UserError
from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features.items import ItemFeatures
from mtaw.reranking.features.past_sessions import PastSessionFeatures
from mtaw.reranking.features.prefix import PrefixFeatures

# Each is built from the index, has `names`, and maps a shortlist to [prefixes, candidates, names].
GROUPS = (PastSessionFeatures, PrefixFeatures, ItemFeatures)
HOST_FEATURES = tuple(name for group in GROUPS for name in group.names)


class HostFeatures:
    def __init__(self, index: EventIndex, names: Sequence[str] = HOST_FEATURES) -> None:
        if unknown := [name for name in names if name not in HOST_FEATURES]:
            raise UserError(f"This model needs a newer mtaw, with the features {unknown}.")
        self._groups = [group(index) for group in GROUPS if set(group.names) & set(names)]
        computed = [name for group in self._groups for name in group.names]
        self._columns = None if computed == list(names) else [computed.index(n) for n in names]

    def __call__(self, shortlist: Shortlist) -> np.ndarray:
        features = np.concatenate([group(shortlist) for group in self._groups], axis=2)
        return features if self._columns is None else features.take(self._columns, axis=2)
