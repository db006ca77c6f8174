"""A network, the sessions that it has learnt, and a ranker, as one model.

`mtaw.inference.scorer` runs the stages in turn, with the lookups in the event index between them.

Shapes: B prefixes, K candidates, N items, S past sessions, C clicks in all of them.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.models.base import Model, SoftmaxModel
from mtaw.models.layers.sparse import take_the_saved_sizes
from mtaw.models.prefixes import Prefixes
from mtaw.randomness import seeded
from mtaw.reranking.features import HOST_FEATURES
from mtaw.reranking.features.network import NETWORK_FEATURES, network_features
from mtaw.reranking.ranker import Ranker


class TwoStage(Model):
    past_items: Tensor  # [C]
    past_session_starts: Tensor  # [S + 1]

    def __init__(
        self,
        network: Model,
        network_features: Sequence[str] = NETWORK_FEATURES,
        host_features: Sequence[str] = HOST_FEATURES,
    ) -> None:
        assert isinstance(network, SoftmaxModel)
        if unknown := [name for name in network_features if name not in NETWORK_FEATURES]:
            raise UserError(f"This model needs a newer mtaw, with the features {unknown}.")
        super().__init__(network.config, network.item_count)
        self.network_features, self.host_features = list(network_features), list(host_features)
        with seeded(0):
            self.network, self.ranker = network, Ranker(len(network_features) + len(host_features))
        self.event_columns, self.is_exportable = network.event_columns, network.is_exportable
        self.candidate_count, self.fallback = network.candidate_count, network.fallback.clone()
        for name in ("past_items", "past_session_starts"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.int64))
        self.register_load_state_dict_pre_hook(take_the_saved_sizes)
        self.to(network.device).eval()

    def fit(self, examples: Examples) -> None:
        """`examples` are those that the network has learnt."""
        sessions, items = examples.session_clicks()
        starts = np.searchsorted(sessions, np.arange(sessions[-1] + 2))
        self.past_items = torch.as_tensor(items, device=self.device)
        self.past_session_starts = torch.as_tensor(starts, device=self.device)

    def first_stage(self) -> Model:
        return self.network

    def with_first_stage(self, model: Model, examples: Examples) -> Model:
        """The ranker keeps its weights."""
        whole = TwoStage(model, self.network_features, self.host_features)
        whole.ranker.load_state_dict(self.ranker.state_dict())
        whole.fit(examples)
        return whole

    def score(self, prefixes: Prefixes) -> Tensor:
        """The first stage's scores, which order the items that are not candidates."""
        return self.network.score(prefixes)

    def describe(
        self,
        prefixes: Prefixes,
        all_scores: Tensor,  # [B, N]: the first stage's
        sessions: Tensor,
        candidates: Tensor,  # [B, K]
        host_features: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The ranker's inputs: the candidates' log probabilities, and all their features."""
        items = candidates.clamp(min=0)
        log_probabilities = all_scores.gather(1, items).masked_fill(candidates < 0, -math.inf)
        vectors = self.network.item_vectors(prefixes.items), self.network.item_vectors(items)
        own = network_features(prefixes, log_probabilities, sessions, *vectors)
        if self.network_features != list(NETWORK_FEATURES):
            own = own[:, [NETWORK_FEATURES.index(name) for name in self.network_features]]
        return log_probabilities, torch.cat([own.transpose(1, 2), host_features], dim=2)
