"""Sequential rules, from Ludewig and Jannach, "Evaluation of Session-based Recommendation
Algorithms", UMUAI 2018: the items that followed the last click in training, weighted by 1/distance.

Deviations: an item keeps its `model.neighbours` best rules, and popular items fill up the list.
"""

from dataclasses import dataclass

from torch import Tensor

from mtaw.config import limited
from mtaw.data.examples import Examples
from mtaw.models.counting.popular import Popular
from mtaw.models.layers.sparse import SparseRows, transitions
from mtaw.models.prefixes import Prefixes


class LastClickRules(Popular):
    """Scores are the last click's row of a sparse matrix."""

    @dataclass(frozen=True)
    class Config(Popular.Config):
        neighbours: int = limited(100, ge=1, le=5000)

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        self.rules = SparseRows(item_count)

    def promote(self, scores: Tensor, prefixes: Prefixes) -> None:
        rows, items, weights = self.rules(prefixes.items[:, 0])
        scores[rows, items] = weights


class SequentialRules(LastClickRules):
    @dataclass(frozen=True)
    class Config(LastClickRules.Config):
        reach: int = limited(10, ge=1, le=100)

    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        weights = [1 / distance for distance in range(1, self.config.reach + 1)]
        self.rules.hold(transitions(examples, self.item_count, weights), self.config.neighbours)
