from dataclasses import asdict
from pathlib import Path
from typing import Any

from mtaw.data.catalogue import Catalogue
from mtaw.data.table import Table
from mtaw.evaluation.held_out import selection_data
from mtaw.models.registry import contenders
from mtaw.study.config import TuningConfig


def search_settings(
    train: Table,
    validation: Table,
    context: Table,
    vocabulary: Table,
    catalogue: Catalogue,
    store: Path,
    tuning: TuningConfig,
    model: dict[str, Any],
    recipes: dict[str, Any],
) -> list[dict[str, Any]]:
    from mtaw.study.cells import Store
    from mtaw.study.tuning import search

    results = Store(store, *selection_data(train, validation, context, vocabulary, catalogue))
    name = contenders(model["name"])[0]
    return search(recipes[name], tuning.spaces.get(name, {}), tuning.trials, results.validated)


def write_parameters(
    trials: list[dict[str, Any]], model: dict[str, Any], recipes: dict[str, Any]
) -> dict[str, Any]:
    """As the model's recipe, so that in a study it changes no other model."""
    from mtaw.study.tuning import best_trial, with_settings

    name = contenders(model["name"])[0]
    recipe = asdict(with_settings(recipes[name], best_trial(trials)["settings"]))
    del recipe["model"]["name"], recipe["training"]["device"], recipe["training"]["precision"]
    return {"model": {"name": name}, "recipes": {name: recipe}}
