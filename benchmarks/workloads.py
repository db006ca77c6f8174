"""What the training benchmarks train on. It needs neither Kedro nor DuckDB."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mtaw.data.examples import Examples
from mtaw.data.reading.pickles import TEST_FILE, TRAINING_SESSIONS_FILE, read_sessions
from mtaw.models import build_model
from mtaw.models.base import SoftmaxModel
from mtaw.models.config import ModelConfig
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.trainer import Trainer

CONF = Path(__file__).parents[1] / "conf"
VALIDATION_SHARE = 0.05


@dataclass(frozen=True)
class Workload:
    examples: Examples  # all that precede the test period, oldest first
    item_count: int
    model: ModelConfig = field(default_factory=ModelConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)

    def trainer(self, softmax: Any = "auto", device: Any = "cpu", **training: Any) -> Trainer:
        model = build_model(self.model, self.item_count)
        assert isinstance(model, SoftmaxModel)
        loss = replace(self.loss, softmax=softmax)
        config = replace(self.training, device=device, **training)
        return Trainer(model, self.examples, loss, config)

    def without_validation(self) -> tuple["Workload", Examples]:
        """The older sessions, and the latest ones."""
        clicks, ends, lengths = self.examples.clicks, self.examples.ends, self.examples.lengths
        is_late = ends - lengths >= (1 - VALIDATION_SHARE) * len(clicks)
        first_late_click = (ends - lengths)[is_late][0]
        older = Examples(clicks[:first_late_click], ends[~is_late], lengths[~is_late])
        return replace(self, examples=older), Examples(clicks, ends[is_late], lengths[is_late])


def published(environment: str, folder: Path) -> Workload:
    """A benchmark's training sessions, with its preset's settings."""
    sessions, _ = read_sessions(folder / TRAINING_SESSIONS_FILE, folder / TEST_FILE)
    ids, clicks = np.unique(np.concatenate([items for items, _ in sessions]), return_inverse=True)
    positions = np.concatenate([np.arange(len(items)) for items, _ in sessions])
    ends = np.flatnonzero(positions >= sessions[0][1])
    files = sorted((CONF / environment).glob("parameters*.yml"))
    groups = {k: v for file in files for k, v in yaml.safe_load(file.read_text("utf-8")).items()}
    preset = groups["recipes"]["mtaw"]
    return Workload(
        Examples(clicks, ends, positions[ends]),
        len(ids),
        ModelConfig(**preset.get("model", {})),
        LossConfig(**preset.get("loss", {})),
        TrainingConfig(**preset.get("training", {})),
    )
