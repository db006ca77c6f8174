"""Settings of the loss and the trainer. docs/parameters.md describes each."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

from mtaw.config import limited

LOSSES = {
    "aw": "objectives:AdaptiveWeightLoss",
    "cross_entropy": "losses.cross_entropy:CrossEntropy",
    "bpr": "losses.bpr:BPR",
}


@dataclass(frozen=True)
class LossConfig:
    gamma: float = limited(2, ge=0, le=20)
    softmax: Literal["auto", "exact", "sampled"] = "auto"
    samples: int = limited(2048, ge=2, le=1_000_000)
    self_supervision: float = limited(0, ge=0, le=10)
    name: str = "aw"
    own: dict[str, Any] = field(default_factory=dict)  # the named loss's further settings

    @property
    def label(self) -> str:
        """
        >>> LossConfig().label, LossConfig(gamma=0).label, LossConfig(name="bpr").label
        ('AW, γ=2', 'cross-entropy', 'bpr')
        """
        if self.name == "cross_entropy" or (self.name == "aw" and not self.gamma):
            return "cross-entropy"
        return f"AW, γ={self.gamma:g}" if self.name == "aw" else self.name

    def values_of(self, settings: Iterable[str]) -> dict[str, Any]:
        known = vars(self) | self.own
        return {name: known[name] for name in settings if name in known}

    def is_sampled(self, item_count: int) -> bool:
        if self.softmax == "auto":  # with fewer items, sampling saves less time than it takes
            return item_count > 2 * self.samples
        return self.softmax == "sampled"


@dataclass(frozen=True)
class TrainingConfig:
    epochs: int = limited(20, ge=1)
    patience: int | None = limited(None, ge=1)
    batch_size: int | None = limited(None, ge=1, le=65_536)
    learning_rate: float = limited(0.008, gt=0, le=1)
    encoder_learning_rate: float | None = limited(None, gt=0, le=1)
    adam_epsilon: float = limited(1e-8, gt=0, le=1)
    weight_decay: float = limited(0, ge=0, le=1)
    decay_epochs: int | None = limited(None, ge=1)
    averaged_epochs: float = limited(0.7, ge=0)
    recency: float = limited(1, ge=0)
    refit: Literal["auto", "retrain", "continue"] = "auto"
    seed: int = limited(0, ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"


@dataclass(frozen=True)
class Recipe:
    """All the settings that make one trained model of the data."""

    model: dict[str, Any] = field(default_factory=dict)  # its `name`, and its own settings
    loss: LossConfig = field(default_factory=LossConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)

    @property
    def name(self) -> str:
        return self.model["name"]

    def but(self, **groups: dict[str, Any]) -> Self:
        """A copy with other values.

        >>> Recipe().but(loss={"gamma": 6}).loss.gamma
        6
        """
        model = self.model | groups.pop("model", {})
        loss = groups.get("loss", {})
        if own := {key: loss[key] for key in loss if key not in vars(self.loss)} | loss.get(
            "own", {}
        ):
            shared = {key: loss[key] for key in loss if key not in own}
            groups["loss"] = shared | {"own": self.loss.own | own}
        changed = {name: replace(getattr(self, name), **new) for name, new in groups.items()}
        return replace(self, model=model, **changed)

    def slowed(self, share: float) -> Self:
        """With this share of its learning rates."""
        rate, of_encoder = self.training.learning_rate, self.training.encoder_learning_rate
        rates = {"learning_rate": rate, "encoder_learning_rate": of_encoder or rate}
        return self.but(training={name: share * value for name, value in rates.items()})


RECIPE_GROUPS = tuple(group.name for group in fields(Recipe))
