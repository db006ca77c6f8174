"""A researcher's own models and losses, and the losses that we ship beside the AW loss."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import torch.nn.functional as F

import mtaw
from mtaw.data.examples import Examples
from mtaw.evaluation.ranking import recommend
from mtaw.models.mtaw import MTAW
from mtaw.study.tables import OVER_ALL
from tests.helpers import (
    CHECKOUT,
    NO_DROPOUT,
    TINY,
    fit_model,
    gradients_of,
    prefixes_of,
    random_sessions,
    recipe_for,
    shop_rows,
    trainer_for,
)

PAGE = (CHECKOUT / "docs" / "development.md").read_text("utf-8")
NAME = "mine:FadingMean"


def test_the_examples_in_the_docs_run(project):
    source = "\n\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    (project.folder / "mine.py").write_text(source)
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    small = ["--params", f"{TINY},training.epochs:6,experiments.gammas:2"]

    def run(command):  # by the console script, which has no current folder on its path
        program, *arguments = shlex.split(command)
        arguments = [Path(sys.executable).with_name(program), *arguments, *small]
        result = subprocess.run(arguments, cwd=project.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stderr

    for command in commands:
        run(command)
    with_model, study, with_loss = project.versions()
    for folder in (with_model, with_loss):
        scores = json.loads((folder / "metrics.json").read_text())["test"]
        assert scores[NAME]["MRR@20"] > scores["popular"]["MRR@20"] + 3
    settings = json.loads((project.latest / "manifest.json").read_text())["settings"]
    assert (settings["model"]["fading"], settings["loss"]["own"]) == (0.5, {"margin": 2})

    rows = pd.read_csv(study / "table_2_accuracy.csv").set_index("model")
    assert rows.loc[[NAME, "stamp"], "seeds"].tolist() == [3, 1]
    assert rows.loc[[NAME, "stamp", "mtaw"], "loss"].tolist() == [*["cross-entropy"] * 2, "AW, γ=2"]
    best = rows.loc[["mtaw", "stamp", "popular", "recent_items"], "P@20"].max()
    assert rows.loc[OVER_ALL, "P@20"] == pytest.approx(100 * (rows.loc[NAME, "P@20"] / best - 1))
    tests = pd.read_csv(study / "table_2_significance.csv")
    assert set(tests["against"]) == {"mtaw", "stamp", "popular", "recent_items"}

    (project.folder / "mine.py").write_text(f"{source}\n# edited")
    reused = re.findall(r"Reusing (\w+)", run(commands[1]))
    assert "stamp" in reused
    assert reused.count("FadingMean") == 3  # only within this study, whose sweep has γ=0 too


class NotTraceable(MTAW):
    def embed(self, prefixes):
        return super().embed(prefixes) * (1 + 1 / max(prefixes.lengths.tolist()))


def test_a_class_is_trained_from_python_and_served_by_torch_if_its_export_is_wrong(caplog):
    events = pd.DataFrame(shop_rows(0, 200), columns=["session", "item", "time"])
    recommender = mtaw.train(events, params={"model.name": NotTraceable, "training.epochs": 1})
    assert "is served by PyTorch" in caplog.text
    assert len(recommender.recommend([["i1"]])[0]) == 20


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.name:nowhere:Model", "nowhere:Model cannot be imported"),
        ("model.name:pathlib:Path", "must be a subclass of mtaw.models.base.Model"),
        ("model.name:mtaw.models.base:SoftmaxModel", "must define session_vectors"),
        ("loss.name:hinge", "Choose from aw, cross_entropy, bpr"),
        ("loss.name:pathlib:Path", "must be a subclass of mtaw.training.objectives.Objective"),
        ("loss.name:bpr,loss.gamma:2", "loss.gamma is not read by bpr"),
        ("loss.name:bpr,loss.margn:2", "The loss bpr also has margin"),
        ("loss.name:bpr,loss.margin:-1", "loss.margin: Input should be greater"),
        ("loss.margin:1", "loss.margin is not read by aw, but only by bpr"),
    ],
)
def test_a_wrong_name_or_setting_stops_the_run_before_any_work(project, option, message):
    with pytest.raises(mtaw.UserError, match=re.escape(message)):
        project.run(option)
    assert not (project.folder / "data").exists()


@pytest.mark.parametrize("softmax", ["exact", "sampled"])
@pytest.mark.parametrize("name", ["cross_entropy", "bpr"])
def test_a_shipped_loss_is_what_its_name_says(name, softmax):
    examples, training = (
        Examples.from_sessions(random_sessions(0, 9, 30)),
        {"batch_size": 999, "precision": "float32"},
    )
    recipe = recipe_for("mtaw", {"name": name, "softmax": softmax}, training, **NO_DROPOUT)
    loss, gradients = gradients_of(trainer := trainer_for(recipe, examples, 30))
    logits, targets = trainer.model.score(prefixes_of(examples, 20)), torch.tensor(examples.targets)
    pairs = F.softplus(logits - logits.gather(1, targets[:, None])) * (1 - F.one_hot(targets, 30))
    expected = pairs.mean() if name == "bpr" else F.cross_entropy(logits, targets)
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    wanted = torch.autograd.grad(expected, list(trainer.model.parameters()))
    torch.testing.assert_close(gradients, list(wanted), atol=1e-4, rtol=1e-3)


def test_a_pairwise_loss_trains_the_repeat_head_too(tmp_path):
    sessions = [[*session[:2], session[0]] for session in random_sessions(0, 600, 200)]
    recipe = recipe_for("mtaw_plus", {"name": "bpr"}, dimension=16)
    model = fit_model(recipe, 200, Examples.from_sessions(sessions[:500]), 3, tmp_path / "saved")
    best = recommend(model, [session[:2] for session in sessions[500:]], k=1)[:, 0]
    assert (best == [session[0] for session in sessions[500:]]).mean() > 0.9
