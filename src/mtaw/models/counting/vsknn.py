"""V-SKNN, from Ludewig and Jannach, "Evaluation of Session-based Recommendation Algorithms",
UMUAI 2018: the items of the training sessions that are most like the prefix.

A click's weight grows linearly with its position. A neighbour's weight is its similarity,
divided by how far back its latest shared click lies.

Deviations:
- Items are weighed by their inverse session frequency, as in the authors' later work.
- Of equally similar sessions, the more recent are chosen. Popular items fill up the list.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mtaw.config import limited
from mtaw.data.examples import Examples
from mtaw.models.counting.popular import Popular
from mtaw.models.layers.session_graph import SessionGraphs
from mtaw.models.layers.sparse import SparseRows, best_of_each, clicks_by_session
from mtaw.models.prefixes import Prefixes


class VSKNN(Popular):
    @dataclass(frozen=True)
    class Config(Popular.Config):
        window: int = limited(20, ge=1, le=1000)
        neighbours: int = limited(100, ge=1, le=5000)
        recent_sessions: int = limited(500, ge=1, le=10_000)

    def __init__(self, config: Config, item_count: int) -> None:
        super().__init__(config, item_count)
        self.sessions_of, self.items_of = SparseRows(item_count), SparseRows()

    @property
    def window(self) -> int:
        return self.config.window

    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        present = clicks_by_session(examples, self.item_count)[::-1].sign()  # row 0 is the newest
        # Only the most recent sessions can become neighbours, so an item's older ones are dropped.
        self.sessions_of.hold(present.T, largest=self.config.recent_sessions)
        rarity = np.log1p(present.shape[0] / np.maximum(1, present.sum(axis=0)))
        self.items_of.hold(present * rarity)

    def promote(self, scores: Tensor, prefixes: Prefixes) -> None:
        rows, sessions, weights = self.neighbours(prefixes)
        neighbours, items, rarity = self.items_of(sessions)
        places = rows[neighbours] * self.item_count + items
        scores.view(-1).scatter_reduce_(
            0, places, weights[neighbours] * rarity, "sum", include_self=False
        )

    def neighbours(self, prefixes: Prefixes) -> tuple[Tensor, Tensor, Tensor]:
        """For each neighbour: its prefix, its session and its weight."""
        graphs = SessionGraphs.of(prefixes, self.item_count)
        places = torch.minimum(prefixes.clicks_before() + 1, prefixes.lengths[:, None])
        place_of_item = _highest(places.flatten(), graphs.clicked.flatten(), len(graphs.items))

        nodes, sessions, _ = self.sessions_of(graphs.items)
        count = max(1, len(self.items_of.starts) - 1)
        pairs, pair = (graphs.owners[nodes] * count + sessions).unique(return_inverse=True)
        rows, sessions = pairs // count, pairs % count
        similarity = torch.zeros_like(pairs).index_add_(0, pair, place_of_item[nodes])
        clicks_back = prefixes.lengths[rows] - _highest(place_of_item[nodes], pair, len(pairs))

        recent = best_of_each(rows, -sessions, self.config.recent_sessions)
        chosen = recent[best_of_each(rows[recent], similarity[recent], self.config.neighbours)]
        return rows[chosen], sessions[chosen], (similarity / (clicks_back + 1))[chosen]


def _highest(values: Tensor, owners: Tensor, owner_count: int) -> Tensor:
    return values.new_zeros(owner_count).scatter_reduce_(0, owners, values, "amax")
