"""Each signal from past sessions by its size, and by its share among the new candidates."""

import numpy as np

from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.signals import Signal

UNIT = 0.003  # a signal below this counts as almost none


class PastSessionFeatures:
    names = tuple(f"{signal.name.lower()}{kind}" for kind in ("", "_share") for signal in Signal)

    def __init__(self, index: EventIndex) -> None:
        """The shortlist has the signals already."""

    def __call__(self, shortlist: Shortlist) -> np.ndarray:
        sizes = shortlist.signals * np.float32(1 / UNIT)
        is_new = (shortlist.candidates[:, None] != shortlist.prefixes[:, :, None]).all(axis=1)
        totals = is_new[:, None].astype(np.float32) @ sizes + 1
        return np.concatenate([np.log1p(sizes), np.sqrt(sizes / (sizes + totals))], axis=2)
