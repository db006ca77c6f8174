"""Settings of the study and of tuning. docs/parameters.md describes each."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mtaw.config import limited
from mtaw.models.registry import MODELS

Space = dict[str, dict[str, list[Any] | None]]  # group, then setting, then the values to try


@dataclass(frozen=True)
class ExperimentsConfig:
    models: tuple[str, ...] = tuple(name for name in MODELS if name != "mtaw_paper")
    seeds: tuple[int, ...] = (0, 1, 2)
    baseline_seeds: int = limited(1, ge=1)
    gammas: tuple[float, ...] = (2, 4, 6, 8, 10)
    ablation: bool = True
    softmax: Literal["auto", "exact", "sampled"] = "sampled"
    cell_minutes: float | None = limited(30, gt=0)
    subject: str | None = None


@dataclass(frozen=True)
class TuningConfig:
    trials: int = limited(20, ge=1, le=10_000)
    spaces: dict[str, Space] = field(default_factory=dict)
