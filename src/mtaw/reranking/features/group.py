"""What each group of features has."""

from abc import ABC, abstractmethod

import numpy as np

from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.event_index import EventIndex


class FeatureGroup(ABC):
    names: tuple[str, ...] = ()

    def __init__(self, learnt: EventIndex, products: Products | None) -> None:  # noqa: B027
        """Work out what all prefixes share."""

    @classmethod
    def applies_to(cls, examples: Examples) -> bool:
        return True

    @classmethod
    def names_with(cls, products: Products | None) -> tuple[str, ...]:
        return cls.names

    @abstractmethod
    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        """[prefixes, candidates, names] in float32."""

    def zeros(self, shortlist: Shortlist) -> np.ndarray:
        return np.zeros((*shortlist.candidates.shape, len(self.names)), np.float32)
