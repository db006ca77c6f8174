"""What the trainer and the evaluator need of a model.

Shapes: B prefixes, N items, d dimensions.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mtaw.config import limited
from mtaw.data.examples import Examples
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.prefixes import Prefixes
from mtaw.models.trending import trending_clicks


class Model(nn.Module, ABC):
    @dataclass(frozen=True)
    class Config:
        """The `model.` settings that the model reads. docs/parameters.md describes each."""

        name: str

    event_columns: tuple[str, ...] = ()  # those of `mtaw.data.schema` that it reads
    is_exportable = False  # to ONNX, so that it is served without torch
    reads_histories = False
    candidate_count: int | None = None  # how many of its best items a ranker may reorder

    fallback: Tensor  # [N]: orders the items for a session that has no known one

    def __init__(self, config: Any, item_count: int) -> None:
        super().__init__()
        self.config = config
        self.item_count = item_count
        self.register_buffer("fallback", torch.zeros(item_count, dtype=torch.float64))

    @property
    def window(self) -> int:
        """How many of a prefix's latest clicks the model reads."""
        return self.config.window

    @property
    def device(self) -> torch.device:
        return self.fallback.device

    def fit(self, examples: Examples) -> None:
        """Learn all that needs no gradients, such as counts and graphs. It runs on the CPU."""
        self.fallback.copy_(torch.from_numpy(trending_clicks(examples.clicks, self.item_count)))

    @abstractmethod
    def score(self, prefixes: Prefixes) -> Tensor:
        """[B, N] in float32. Higher is better."""

    def first_stage(self) -> "Model":
        """The part that scores the whole catalogue. Only a two-stage model has another."""
        return self

    def with_first_stage(self, model: "Model", examples: Examples) -> "Model":
        """This model, with a first stage that has newly learnt these examples."""
        return model


class SoftmaxModel(Model):
    """A network whose logits are the dot products of session vectors and item vectors."""

    @dataclass(frozen=True)
    class Config(Model.Config):
        dimension: int = limited(100, ge=2, le=4096)
        window: int = limited(20, ge=1, le=1000)

    items: ItemEncoder  # every other weight belongs to the session encoder

    # A click's state depends only on earlier clicks, so one pass serves all a session's prefixes.
    is_causal = False
    has_bounded_logits = False  # within ±40, so that the softmax need not subtract their peak
    mixes_the_item_table = False  # so every step changes every row

    def initialise(self, examples: Examples) -> None:
        """Set the starting weights from the examples, before a training from scratch."""

    @abstractmethod
    def session_vectors(self, prefixes: Prefixes) -> Tensor:
        """[B, d]"""

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        """[N, d], or the rows of `items` alone."""
        return self.items(items)

    def refresh(self) -> None:
        """Recompute what both of the above share, after the weights have changed."""

    def decode(self, prefixes: Prefixes, sessions: Tensor, items: Tensor) -> Tensor:
        """[B, N]: the scores, from the session vectors and all the item vectors."""
        return sessions @ items.T

    def score(self, prefixes: Prefixes) -> Tensor:
        self.refresh()
        return self.decode(prefixes, self.session_vectors(prefixes), self.item_vectors())

    def adjust_log_odds(
        self, log_odds: Tensor, groups: Sequence[Prefixes], sessions: Tensor, targets: Tensor
    ) -> Tensor:
        """[B]: for training, what `decode` makes of the targets' log odds under the softmax."""
        return log_odds

    def self_supervised_losses(self, groups: Sequence[Prefixes], sessions: Tensor) -> Tensor | None:
        """[B], if the model has a second task."""
        return None
