"""What the training benchmarks train on. It needs neither Kedro nor DuckDB."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mtaw.data.examples import Examples
from mtaw.data.reading.pickles import TEST_FILE, TRAINING_SESSIONS_FILE, read_sessions
from mtaw.models.base import SoftmaxModel
from mtaw.models.registry import build_model
from mtaw.training.config import Recipe
from mtaw.training.trainer import Trainer

CONF = Path(__file__).parents[1] / "conf"
VALIDATION_SHARE = 0.05


@dataclass(frozen=True)
class Workload:
    examples: Examples  # all that precede the test period, oldest first
    item_count: int
    recipe: Recipe

    def trainer(self, softmax: str = "auto", device: str = "cpu", **training: Any) -> Trainer:
        model = build_model(self.recipe.model, self.item_count)
        assert isinstance(model, SoftmaxModel)
        model.fit(self.examples)
        model.initialise(self.examples)
        recipe = self.recipe.but(loss={"softmax": softmax}, training=training | {"device": device})
        return Trainer.from_recipe(model, self.examples, recipe)

    def without_validation(self) -> tuple["Workload", Examples]:
        """The older sessions, and the latest ones."""
        clicks, ends, lengths = self.examples.clicks, self.examples.ends, self.examples.lengths
        is_late = ends - lengths >= (1 - VALIDATION_SHARE) * len(clicks)
        first_late_click = (ends - lengths)[is_late][0]
        older = Examples(clicks[:first_late_click], ends[~is_late], lengths[~is_late])
        return replace(self, examples=older), Examples(clicks, ends[is_late], lengths[is_late])


def published(environment: str, folder: Path, name: str = "mtaw") -> Workload:
    """A benchmark's training sessions, with its preset's settings."""
    sessions, _ = read_sessions(folder / TRAINING_SESSIONS_FILE, folder / TEST_FILE)
    ids, clicks = np.unique(np.concatenate([items for items, _ in sessions]), return_inverse=True)
    positions = np.concatenate([np.arange(len(items)) for items, _ in sessions])
    ends = np.flatnonzero(positions >= sessions[0][1])
    recipe = Recipe({"name": name})
    for file in (CONF / each / "parameters_recipes.yml" for each in ("base", environment)):
        recipes = yaml.safe_load(file.read_text("utf-8"))["recipes"] if file.exists() else {}
        recipe = recipe.but(**recipes.get(name, {}))
    return Workload(Examples(clicks, ends, positions[ends]), len(ids), recipe)
