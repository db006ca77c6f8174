"""Settings of the loss and the trainer. docs/parameters.md describes each."""

from dataclasses import dataclass
from typing import Literal

from mtaw.config import limited

MAX_EXACT_ITEMS = 100_000


@dataclass(frozen=True)
class LossConfig:
    gamma: float = limited(2, ge=0, le=20)
    softmax: Literal["auto", "exact", "sampled"] = "auto"
    samples: int = limited(2048, ge=2, le=1_000_000)

    def is_sampled(self, item_count: int) -> bool:
        return self.softmax == "sampled" or (
            self.softmax == "auto" and item_count > MAX_EXACT_ITEMS
        )


@dataclass(frozen=True)
class TrainingConfig:
    epochs: int = limited(20, ge=1)
    patience: int = limited(2, ge=1)
    batch_size: int | None = limited(None, ge=1, le=65_536)
    learning_rate: float = limited(0.008, gt=0, le=1)
    encoder_learning_rate: float | None = limited(None, gt=0, le=1)
    adam_epsilon: float = limited(1e-8, gt=0, le=1)
    recency: float = limited(1, ge=0)
    seed: int = limited(0, ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16", "int16"] = "auto"
