"""What each epoch measured, and which epoch was best."""

import math
from dataclasses import dataclass, field
from typing import Literal

# It rewards both a hit and a high rank, where P@20 and MRR@20 peak at different epochs.
SELECTION_METRIC = "NDCG@20"


@dataclass(frozen=True)
class Epoch:
    epoch: int  # counted from 1
    loss: float
    seconds: float  # of the training pass alone
    validation: dict[str, float]  # empty when nothing is held out

    def __str__(self) -> str:
        line = f"Epoch {self.epoch}: {self.seconds:.1f} s, loss {self.loss:.3f}"
        if not self.validation:
            return line
        names = ("P@20", "MRR@20", SELECTION_METRIC)
        return f"{line}; validation " + ", ".join(f"{n} {self.validation[n]:.2f}" for n in names)


@dataclass
class History:
    epochs: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    # Its time ran out, or its last allowed epoch was its best.
    cap: Literal["epochs", "time"] | None = None

    def add(self, epoch: Epoch) -> None:
        """Without validation, the latest epoch counts as the best."""
        best = self.best_validation
        if not (best and epoch.validation) or (
            epoch.validation[SELECTION_METRIC] > best[SELECTION_METRIC]
        ):
            self.best_epoch = epoch.epoch
        self.epochs.append(epoch)

    @property
    def best_validation(self) -> dict[str, float]:
        return self.epochs[self.best_epoch - 1].validation if self.epochs else {}

    def gain_of_latest(self, count: int) -> float:
        """On validation, of the best of the latest epochs over the best before them."""
        scores = [epoch.validation[SELECTION_METRIC] for epoch in self.epochs if epoch.validation]
        return max(scores[-count:]) - max(scores[:-count]) if len(scores) > count else math.inf

    @property
    def epochs_since_best(self) -> int:
        return len(self.epochs) - self.best_epoch
