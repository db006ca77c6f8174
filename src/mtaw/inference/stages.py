"""A model's stages as PyTorch modules. These very modules score batches, and are exported.

Shapes: B prefixes, T clicks, K items in a list, N items.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from mtaw.arrays import Arrays
from mtaw.data.products import Products
from mtaw.inference.first_stage import Stage
from mtaw.inference.placing import is_approximate, item_table, place_products, scored_items
from mtaw.inference.scorer import Scorer
from mtaw.inference.top_k import top_k
from mtaw.models.base import Model, SoftmaxModel
from mtaw.models.mtaw import MTAW, attention_weights
from mtaw.models.prefixes import Prefixes

MIN_BATCH_SIZE, APPROXIMATE_BATCH_SIZE = 32, 128
MAX_BATCH_SIZE = {"cpu": 256, "gpu": 2048}
SCORES_PER_BATCH = {"cpu": 2**22, "gpu": 2**27}  # 16 MB stay in a CPU's cache


class StageModule(nn.Module):
    own_inputs: tuple[str, ...] = ()

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.inputs = ("items", "lengths", *model.event_columns, *self.own_inputs)

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        prefixes, named = self.parse(values)
        return self.run(prefixes, **named)

    def parse(self, values: Sequence[Tensor]) -> tuple[Prefixes, dict[str, Tensor]]:
        """From values in the order of `inputs`, to the prefixes and the stage's own inputs."""
        named = dict(zip(self.inputs, values, strict=True))
        columns = {name: named.pop(name) for name in self.model.event_columns}
        return Prefixes(named.pop("items"), named.pop("lengths"), columns), named

    def run(self, prefixes: Prefixes, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        raise NotImplementedError


class Retrieve(StageModule):
    """The best items of the whole catalogue."""

    own_inputs = ("blocked", "excluded", "k")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if isinstance(network := model.first_stage(), SoftmaxModel):
            network.refresh()
            self._item_vectors = network.item_vectors().detach()

    def run(
        self,
        prefixes: Prefixes,
        blocked: Tensor,  # [N]: minus infinity for an item that no list may hold, or else 0
        excluded: Tensor,  # [B, any number]: the items that each row's list may not hold, or -1
        k: Tensor,
    ) -> tuple[Tensor, ...]:
        if isinstance(network := self.model.first_stage(), SoftmaxModel):
            # The export stores no second table. ONNX Runtime computes it once, when it loads.
            vectors = network.item_vectors() if torch.jit.is_tracing() else self._item_vectors
            sessions = network.session_vectors(prefixes)
            scores = network.decode(prefixes, sessions, vectors)
        else:
            scores = network.score(prefixes)
        penalties = torch.where(excluded < 0, 0.0, -math.inf)
        scores = scores.add_(blocked).scatter_add_(1, excluded.clamp(min=0), penalties)
        best = top_k(scores, k)
        return best if network is self.model else (*best, scores, sessions)


class Encode(StageModule):
    """The session vectors, for an approximate search."""

    def run(self, prefixes: Prefixes) -> tuple[Tensor, ...]:
        return (cast(MTAW, self.model.first_stage()).session_vectors(prefixes),)


class Rescore(StageModule):
    """The scores of the few items that such a search leaves."""

    own_inputs = ("sessions", "pool", "log_total")

    def run(self, prefixes: Prefixes, **inputs: Tensor) -> tuple[Tensor, ...]:
        return (cast(MTAW, self.model.first_stage()).decode_pool(prefixes, **inputs),)


class Rerank(StageModule):
    """The columns of the best candidates."""

    own_inputs = ("scores", "columns", "sessions", "candidates", "floors", "host_features", "k")

    def run(self, prefixes: Prefixes, k: Tensor, **inputs: Tensor) -> tuple[Tensor, ...]:
        model: Any = self.model
        log_probabilities, features = model.describe(prefixes, **inputs)
        scores = model.ranker(log_probabilities, model.ranker.within_bounds(features))
        # The floor, squared, lets strong evidence count even in a case that the ranker never met.
        scores = torch.maximum(scores, 2 * inputs["floors"])
        return top_k(scores.masked_fill(log_probabilities == -math.inf, -math.inf), k)


class Attention(StageModule):
    """[B, T], for showing: Eq. 5's weights on the interests, traced back through Eq. 3."""

    def run(self, prefixes: Prefixes) -> tuple[Tensor, ...]:
        network = self.model.first_stage()
        assert isinstance(network, MTAW)
        clicks, (tracking, enhancing) = network.embed(prefixes), network.attention_masks(prefixes)
        shares = attention_weights(network.query(clicks), clicks, tracking)
        if network.config.input_residual:
            shares = (shares + (prefixes.distances() == 0).float()) / 2
        if network.config.enhance_interests:
            interests = network.track_interests(clicks, tracking)
            shares = attention_weights(interests, interests, enhancing) @ shares
        return (prefixes.at_last_click(shares).flatten(1),)


@torch.no_grad()
def stages_of(model: Model) -> dict[str, StageModule]:
    stages: dict[str, StageModule] = {"retrieve": Retrieve(model.eval())}
    if model.first_stage() is not model:
        stages["rerank"] = Rerank(model)
    if isinstance(model.first_stage(), MTAW):
        stages["attention"] = Attention(model)
    if _retrieval(model) != "exact":
        stages |= {"encode": Encode(model), "rescore": Rescore(model)}
    return {name: stage.eval() for name, stage in stages.items()}


def describe(model: Any) -> dict[str, Any]:
    """What a `Scorer` must know of the model. It is saved with the weights."""
    description = {name: getattr(model, name) for name in ("item_count", "window", "event_columns")}
    if model.first_stage() is not model:
        description["ranker"] = model.layout
    return description | {"retrieval": _retrieval(model)}


def _retrieval(model: Model) -> str:
    """A user's subclass may score in its own way, which a search by cosine would not follow."""
    is_own = type(network := model.first_stage()).__module__.startswith("mtaw.")
    return network.config.retrieval if is_own and isinstance(network, MTAW) else "exact"


def weights_of(model: Model) -> Arrays:
    return {name: values.cpu().numpy() for name, values in model.state_dict().items()}


def with_products(model: Model, products: Products | None) -> Model:
    """For scoring: a network that has learnt attributes gets a plain row for each product."""
    network = model.first_stage()
    if not isinstance(network, SoftmaxModel) or network.items.attributes is None:
        return model
    placed = place_products(weights_of(model), products and products.known_to(model.item_count))
    model = copy.deepcopy(model, {id(network.items.attributes): None})
    for name, values in placed.items():
        owner, _, own = name.rpartition(".")
        tensor = torch.as_tensor(values, device=model.device)
        setattr(
            model.get_submodule(owner), own, nn.Parameter(tensor) if own == "weight" else tensor
        )
    return model


def scorer_of(model: Model, products: Products | None = None, *, exact: bool = False) -> Scorer:
    """It scores in batches on the model's own device, and retrieves as it would when served."""
    model, device = with_products(model, products), model.device
    arrays, description, search = weights_of(model), describe(model), None
    kind = "cpu" if device.type == "cpu" else "gpu"
    budget = SCORES_PER_BATCH[kind] // scored_items(arrays)
    size = min(max(budget, MIN_BATCH_SIZE), MAX_BATCH_SIZE[kind])
    if is_approximate(description, arrays) and not exact:
        from mtaw.inference.neighbours import NeighbourSearch

        search, size = NeighbourSearch.build(*item_table(arrays)), APPROXIMATE_BATCH_SIZE
    stages = {name: _on_device(stage, device) for name, stage in stages_of(model).items()}
    products = products and products.known_to(model.item_count)
    return Scorer(stages, arrays, description, products, size, threaded=False, search=search)


def as_tensors(
    inputs: dict[str, Any], names: tuple[str, ...], device: torch.device
) -> list[Tensor]:
    """`k` stays on the host, which needs its value."""
    return [torch.as_tensor(inputs[n], device="cpu" if n == "k" else device) for n in names]


def _on_device(stage: StageModule, device: torch.device) -> Stage:
    @torch.no_grad()
    def run(inputs: dict[str, Any]) -> list[np.ndarray | Tensor]:
        results = stage(*as_tensors(inputs, stage.inputs, device))
        return [*(result.cpu().numpy() for result in results[:2]), *results[2:]]

    return run
