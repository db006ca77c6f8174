"""Which items a list may hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Filter:
    mask: np.ndarray  # by item; the last value also stands for all further items
    scored: int  # how many items the first stage scores

    def allows(self, items: np.ndarray) -> np.ndarray:
        return self.mask.take(items, mode="clip")

    @cached_property
    def of_scored(self) -> np.ndarray:
        mask = self.mask[: self.scored]
        return np.pad(mask, (0, self.scored - len(mask)), "edge")

    @cached_property
    def penalties(self) -> np.ndarray:
        """To add to the first stage's scores."""
        return np.where(self.of_scored, np.float32(0), np.float32(-np.inf))
