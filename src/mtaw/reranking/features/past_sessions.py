"""Each signal from other sessions by its size, and by its share among the new candidates."""

import numpy as np

from mtaw.data.examples import Examples
from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features.group import FeatureGroup
from mtaw.reranking.signals import Signal

UNIT = 0.003  # a signal below this counts as almost none


def _names(signals: slice) -> tuple[str, ...]:
    chosen = list(Signal)[signals]
    return tuple(f"{signal.name.lower()}{kind}" for kind in ("", "_share") for signal in chosen)


class PastSessionFeatures(FeatureGroup):
    signals = slice(Signal.TRENDING)
    names = _names(signals)

    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        sizes = shortlist.signals[..., self.signals] * np.float32(1 / UNIT)
        is_new = (shortlist.candidates[:, None] != shortlist.query.prefixes[:, :, None]).all(axis=1)
        totals = is_new[:, None].astype(np.float32) @ sizes + 1
        return np.concatenate([np.log1p(sizes), np.sqrt(sizes / (sizes + totals))], axis=2)


class LiveSignalFeatures(PastSessionFeatures):
    signals = slice(Signal.TRENDING, None)
    names = _names(signals)

    @classmethod
    def applies_to(cls, examples: Examples) -> bool:
        return examples.are_moves
