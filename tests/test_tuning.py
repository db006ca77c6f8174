"""`kedro run --pipeline tuning`."""

import json
import re

import pytest

from mtaw.errors import UserError
from mtaw.evaluation import protocol
from mtaw.pipeline_registry import register_pipelines
from mtaw.study.tuning import best_trial, search
from mtaw.training.config import Recipe
from tests.helpers import (
    TINY,
)

RECIPE = Recipe({"name": "narm", "layers": 1})
SPACE = {"model": {"layers": [2, 3, 4]}, "training": {"learning_rate": [0.001, 0.002, 0.5]}}


def select(recipe):
    """Its peak is at 3 layers and a rate of 0.002."""
    if recipe.training.learning_rate > 0.1:
        raise UserError("The loss became nan")
    score = 10 - abs(recipe.model["layers"] - 3) - 100 * abs(recipe.training.learning_rate - 0.002)
    return {"best_epoch": 1, "validation": {"NDCG@20": score}}


def test_the_search_starts_at_the_recipe_repeats_nothing_and_outlasts_failures():
    trials = search(RECIPE, SPACE, 99, select)
    points = [tuple(trial["settings"].values()) for trial in trials]
    assert points[0] == (1, 0.008)
    assert len(set(points)) == len(points) <= 16
    assert any("error" in trial for trial in trials)
    assert best_trial(trials)["settings"] == {"model.layers": 3, "training.learning_rate": 0.002}


def test_nothing_to_search_and_nothing_but_failures_are_named():
    with pytest.raises(UserError, match=r"tuning\.spaces\.narm"):
        search(RECIPE, {"model": {}}, 5, select)
    with pytest.raises(UserError, match=r"Every trial failed.*nan"):
        best_trial(search(RECIPE.but(training={"learning_rate": 1}), SPACE, 1, select))


def test_no_node_is_given_the_test_set():
    tuning = register_pipelines()["tuning"].only_nodes_with_tags("tuning")
    assert not [name for name in tuning.datasets() if "test" in name]


def test_a_search_goes_on_where_it_stopped(project, monkeypatch):
    def tune(trials, *overrides):
        settings = f"training.epochs:1,loss.gamma:1,tuning.trials:{trials}"
        catalog = project.run(TINY, settings, *overrides, pipeline_names=["tuning"])
        return catalog.load("tuning_trials")

    calls, select_model = [], protocol.select

    def killed_once(*arguments):
        calls.append(arguments)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return select_model(*arguments)

    monkeypatch.setattr(protocol, "select", killed_once)
    with pytest.raises(KeyboardInterrupt):
        tune(8)
    resumed = tune(8)
    assert len(calls) == 9
    assert tune(9, "run.name:longer")[:8] == resumed
    assert len(calls) == 10
    assert {recipe.loss.gamma for recipe, *_ in calls} == {1}  # the user fixed it


def test_a_run_can_use_the_file_that_tuning_writes(project):
    settings = f"{TINY},model.name:fpmc,tuning.trials:4"
    tuning = project.command("run", "--pipeline", "tuning", "--params", settings)
    assert "Warning" not in tuning.stderr
    file = re.search(r"--params-file (.*)", tuning.stdout)[1]
    data = "data.simulation.sessions:300,data.simulation.items:40"
    assert project.command("run", "--params-file", file, "--params", data).returncode == 0

    best = best_trial(json.loads((project.versions()[0] / "trials.json").read_text()))
    catalog = project.catalog()
    assert "fpmc" in catalog.load("metrics")["test"]
    epochs = catalog.load("training_histories")["fpmc"]["epochs"]
    assert epochs[best["best_epoch"] - 1]["validation"] == best["validation"]
