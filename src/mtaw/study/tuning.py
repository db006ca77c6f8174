"""Search a model's settings with Optuna's TPE, on validation alone.

The search is seeded and each trial's result is kept, so running it again replays the finished
trials at no cost and goes on from there.
"""

import logging
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import optuna
import pandas as pd

from mtaw.errors import UserError
from mtaw.study.config import Space
from mtaw.training.config import Recipe
from mtaw.training.history import SELECTION_METRIC

logger = logging.getLogger(__name__)

RANDOM_TRIALS = 5  # before TPE has enough to go by
MAX_REPEATS = 50  # suggestions in a row that were all tried before


def search(
    recipe: Recipe, space: Space, trials: int, select: Callable[[Recipe], dict[str, Any]]
) -> list[dict[str, Any]]:
    """The first trial is the recipe itself, so the best is never worse than that on validation."""
    own = asdict(recipe)
    own["loss"] |= recipe.loss.own
    choices = {
        f"{group}.{name}": _in_order([own[group][name], *values])
        for group, settings in space.items()
        for name, values in settings.items()
        if values
    }
    if not choices:
        raise UserError(
            f"There is nothing to search. List values in tuning.spaces.{recipe.name}, in a "
            "--params-file if that name holds a colon."
        )
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=recipe.training.seed, n_startup_trials=RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({key: values.index(_get(own, key)) for key, values in choices.items()})

    tried: dict[tuple[Any, ...], dict[str, Any]] = {}
    repeats = 0
    while len(tried) < trials and repeats < MAX_REPEATS:
        trial = study.ask()
        # By place in the list, which tells TPE that neighbours are alike.
        settings = {k: v[trial.suggest_int(k, 0, len(v) - 1)] for k, v in choices.items()}
        point = tuple(settings.values())
        repeats = repeats + 1 if point in tried else 0
        if point not in tried:
            logger.info("Trial %d of %d: %s", len(tried) + 1, trials, settings)
            tried[point] = {"settings": settings} | _outcome(
                with_settings(recipe, settings), select
            )
        study.tell(trial, tried[point].get("validation", {}).get(SELECTION_METRIC, 0))
    return list(tried.values())


def _outcome(recipe: Recipe, select: Callable[[Recipe], dict[str, Any]]) -> dict[str, Any]:
    try:
        result = select(recipe)
    except UserError as error:  # such as a loss that diverged
        logger.error("The trial failed: %s", error)
        return {"error": str(error)}
    return {key: result[key] for key in ("best_epoch", "validation")}


def best_trial(trials: list[dict[str, Any]]) -> dict[str, Any]:
    finished = [trial for trial in trials if "error" not in trial]
    if not finished:
        raise UserError(f"Every trial failed. The first: {trials[0]['error']}")
    return max(finished, key=lambda trial: trial["validation"][SELECTION_METRIC])


def with_settings(recipe: Recipe, settings: dict[str, Any]) -> Recipe:
    for key, value in settings.items():
        group, name = key.split(".")
        recipe = recipe.but(**{group: {name: value}})
    return recipe


def console_summary(trials: list[dict[str, Any]]) -> str:
    shown = ("P@20", "MRR@20", SELECTION_METRIC)
    rows = [
        trial["settings"] | {name: round(trial["validation"][name], 2) for name in shown}
        for trial in trials
        if "error" not in trial
    ]
    best = pd.DataFrame(rows).sort_values(SELECTION_METRIC, ascending=False, kind="stable").head(10)
    return f"\nThe best of {len(trials)} trials, on validation (%)\n\n{best.to_string(index=False)}"


def _get(groups: dict[str, Any], key: str) -> Any:
    group, name = key.split(".")
    return groups[group][name]


def _in_order(values: list[Any]) -> list[Any]:
    return sorted(set(values), key=lambda value: (value is None, value))
