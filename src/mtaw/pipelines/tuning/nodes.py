from dataclasses import asdict
from pathlib import Path
from typing import Any

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.models.config import ModelConfig
from mtaw.study.config import TuningConfig
from mtaw.training.config import LossConfig, Recipe, TrainingConfig


def search_settings(
    train: Table,
    validation: Table,
    vocabulary: Table,
    store: Path,
    tuning: TuningConfig,
    config: ModelConfig,
    loss: LossConfig,
    training: TrainingConfig,
) -> list[dict[str, Any]]:
    from mtaw.study.cells import Selections
    from mtaw.study.tuning import search

    examples = Examples.from_tables(train), Examples.from_tables(validation)
    selections = Selections(store, len(vocabulary.local()), *examples)
    space = tuning.spaces.get(config.name, {})
    return search(Recipe(config, loss, training), space, tuning.trials, selections.of)


def write_parameters(
    trials: list[dict[str, Any]], config: ModelConfig, loss: LossConfig, training: TrainingConfig
) -> dict[str, Any]:
    """As the model's recipe, so that in a study it changes no other model."""
    from mtaw.study.tuning import best_trial, with_settings

    recipe = asdict(with_settings(Recipe(config, loss, training), best_trial(trials)["settings"]))
    del recipe["model"]["name"], recipe["training"]["device"], recipe["training"]["precision"]
    return {"model": {"name": config.name}, "recipes": {config.name: recipe}}
