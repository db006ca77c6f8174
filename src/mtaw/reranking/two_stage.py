"""A network, the sessions that it has learnt, and a ranker, as one model.

`mtaw.inference.scorer` runs the stages in turn, with the lookups in the event index between them.

Shapes: B prefixes, K candidates, N items, S past sessions, C clicks in all of them.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mtaw.data.events import Events
from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.models.base import Model, SoftmaxModel
from mtaw.models.layers.sparse import take_the_saved_sizes
from mtaw.models.prefixes import Prefixes
from mtaw.randomness import seeded
from mtaw.reranking.candidates import Sources
from mtaw.reranking.features import features_for
from mtaw.reranking.features.history import HistoryFeatures
from mtaw.reranking.features.network import NETWORK_FEATURES, network_features
from mtaw.reranking.ranker import Ranker


class TwoStage(Model):
    past_items: Tensor  # [C]
    past_times: Tensor  # [C], or empty under a published protocol
    past_session_starts: Tensor  # [S + 1]

    def __init__(
        self,
        network: Model,
        network_features: Sequence[str],
        host_features: Sequence[str],
        candidates: int,
        sources: dict[str, int],
    ) -> None:
        assert isinstance(network, SoftmaxModel)
        if unknown := [name for name in network_features if name not in NETWORK_FEATURES]:
            raise UserError(f"This model needs a newer mtaw, with the features {unknown}.")
        super().__init__(network.config, network.item_count)
        self.layout: dict[str, Any] = {  # it is saved with the weights
            "network_features": list(network_features),
            "host_features": list(host_features),
            "candidates": candidates,
            "sources": sources,
        }
        with seeded(0):
            self.network, self.ranker = network, Ranker(len(network_features) + len(host_features))
        self.event_columns, self.is_exportable = network.event_columns, network.is_exportable
        self.fallback, self.reads_histories = network.fallback.clone(), bool(sources.get("history"))
        for name in ("past_items", "past_times", "past_session_starts"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.int64))
        self.register_load_state_dict_pre_hook(take_the_saved_sizes)
        self.to(network.device).eval()

    @classmethod
    def suited_to(cls, network: Model, examples: Examples) -> Self:
        """With the sources and the features that such examples have the data for."""
        size = network.candidate_count or 0
        sources = Sources(neighbours=int(0.3 * size))
        if examples.are_moves:
            sources = sources._replace(session=size // 5, observed_moves=size // 2)
            sources = sources._replace(trending=max(size // 2, 1))
            size += size // 2
        if examples.products:
            sources = sources._replace(alike=size // 5)
        if HistoryFeatures.applies_to(examples):
            sources = sources._replace(history=size // 6)
        return cls(network, NETWORK_FEATURES, features_for(examples), size, sources._asdict())

    def fit(self, examples: Examples) -> None:
        """`examples` are those that the network has learnt."""
        events = examples.events()
        self.remember(events if examples.are_moves else events._replace(times=events.times[:0]))

    def remember(self, events: Events) -> None:
        starts = np.searchsorted(events.sessions, np.arange(events.sessions[-1] + 2))
        self.past_items, self.past_times, self.past_session_starts = (
            torch.tensor(values, dtype=torch.int64, device=self.device)
            for values in (events.items, events.times, starts)
        )

    def first_stage(self) -> Model:
        return self.network

    def with_first_stage(self, model: Model, examples: Examples) -> Model:
        """The ranker keeps its weights."""
        whole = TwoStage(model, **self.layout)
        whole.ranker.load_state_dict(self.ranker.state_dict())
        whole.fit(examples)
        return whole

    def score(self, prefixes: Prefixes) -> Tensor:
        """The first stage's scores, which order the items that are not candidates."""
        return self.network.score(prefixes)

    def describe(
        self,
        prefixes: Prefixes,  # one with no known item is a single -1
        scores: Tensor,  # [B, any number]: the first stage's
        columns: Tensor,  # [B, K]: where the candidates' are among those
        sessions: Tensor,
        candidates: Tensor,  # [B, K]: -1 for an item that the network lacks
        floors: Tensor,  # [B, K]: their least log probabilities; minus infinity at the padding
        host_features: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The ranker's inputs: the candidates' log probabilities, and all their features."""
        log_probabilities = scores.gather(1, columns).masked_fill(candidates < 0, -math.inf)
        vectors = (
            self.network.item_vectors(items.clamp(min=0)) * (items >= 0).unsqueeze(2)
            for items in (prefixes.items, candidates)
        )
        own = network_features(prefixes, log_probabilities, sessions, *vectors)
        if (names := self.layout["network_features"]) != list(NETWORK_FEATURES):
            own = own[:, [NETWORK_FEATURES.index(name) for name in names]]
        features = torch.cat([own.transpose(1, 2), host_features], dim=2)
        return torch.maximum(log_probabilities, floors), features
