"""What is particular to mtaw_plus. test_model_contract.py holds it to every model's rules."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mtaw.data.examples import Examples
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.evaluation import protocol, second_stage
from mtaw.evaluation.by_target import metrics_by_target
from mtaw.evaluation.ranking import evaluate, recommend, top_items
from mtaw.inference.stages import scorer_of
from mtaw.models.mtaw_plus.graph_start import smoothed_over_sessions
from mtaw.models.registry import build_model
from mtaw.reranking.ranker import RankerExamples
from mtaw.reranking.two_stage import TwoStage
from tests.helpers import (
    NO_DROPOUT,
    TINY,
    fit_model,
    gradients_of,
    prefixes_of,
    random_sessions,
    shipped_recipes,
    trainer_for,
)

ITEMS = 200
RECIPE = shipped_recipes()["mtaw_plus"].but(
    model={"dimension": 16, "candidates": 30}, training={"epochs": 3, "device": "cpu"}
)
NOTHING = {"NDCG@20": 0.0}


def test_the_graph_start_brings_together_items_that_share_sessions():
    groups = [[10 * (number % 19) + item for item in session]
              for number, session in enumerate(random_sessions(0, 600, 10))]  # fmt: skip
    random = torch.randn(ITEMS, 16, generator=torch.Generator().manual_seed(0))
    vectors = smoothed_over_sessions(random, Examples.from_sessions(groups), rounds=4)
    units = torch.nn.functional.normalize(vectors[:190])
    nearest = (units @ units.T).fill_diagonal_(-1).argmax(dim=1)
    assert torch.equal(nearest // 10, torch.arange(190) // 10)
    assert torch.equal(vectors[190:], random[190:])  # never clicked


@pytest.mark.parametrize("gamma", [0, 6])
def test_training_minimises_the_aw_loss_of_the_probabilities_that_are_scored(gamma):
    recipe = RECIPE.but(
        model=NO_DROPOUT,
        loss={"gamma": gamma},
        training={"batch_size": 999, "precision": "float32"},
    )
    examples = Examples.from_sessions(random_sessions(0, 40, 12))
    trainer = trainer_for(recipe, examples, 15)
    loss, gradients = gradients_of(trainer)
    log_p = trainer.model.score(prefixes_of(examples, 40))[range(len(examples)), examples.targets]
    expected = -((2 - 2 * log_p.exp()) ** gamma * log_p).mean()
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    plain = torch.autograd.grad(expected, list(trainer.model.parameters()))
    assert_close(gradients, list(plain), atol=1e-4 * 2**gamma, rtol=1e-3)


@pytest.mark.parametrize("returns", [True, False])
def test_it_learns_whether_visitors_return(returns, tmp_path):
    walks = np.random.default_rng(0).random((1300, ITEMS)).argsort()[:, :4].tolist()
    sessions = [[*walk[:3], walk[1 if returns else 3]] for walk in walks]
    train, validation = map(Examples.from_sessions, (sessions[:400], sessions[400:1200]))
    model = fit_model(RECIPE, ITEMS, train, 3, tmp_path / "checkpoint")
    if not returns:  # the head only adds weight; it is the ranker that takes it away
        model = second_stage.with_ranker(model, train, validation)
    best = recommend(model, [session[:3] for session in sessions[1200:]], k=1)[:, 0]
    share = np.mean(best == [session[1] for session in sessions[1200:]])
    assert share > 0.95 if returns else share < 0.1


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """The best epoch's network on sessions with no pattern, their examples, and its history."""
    train, validation = (Examples.from_sessions(random_sessions(s, 600, ITEMS)) for s in (0, 1))
    checkpoint = tmp_path_factory.mktemp("noise") / "checkpoint"
    arguments = RECIPE.but(training={"epochs": 9}), ITEMS, train, validation, checkpoint
    (model, history, _), (resumed, *_) = (protocol.select(*arguments) for _ in range(2))
    return model.first_stage(), train, validation, history, resumed.first_stage()


def test_the_ranker_learns_from_the_best_epoch_even_after_resuming(noise):
    network, _, validation, history, resumed = noise
    assert history.best_epoch < len(history.epochs)
    assert evaluate(network, validation) == evaluate(resumed, validation) == history.best_validation


def test_on_noise_the_rankers_validation_stays_at_chance(noise):
    verdict = second_stage.add_ranker(noise[0], noise[3].best_validation, *noise[1:3], 0)
    assert verdict.validation["P@20"] == pytest.approx(100 * 20 / ITEMS, abs=1.5)


def test_the_ranker_is_never_judged_on_a_session_that_it_learnt_from(noise, monkeypatch):
    network, train, validation = noise[:3]
    (model := TwoStage.suited_to(network, validation)).fit(train)
    sessions = validation.sessions[second_stage.describe_candidates(model, validation).numbers]
    fit, score, learnt, judged = second_stage.fit_ranker, RankerExamples.scores, {}, []

    def fitting(examples, rows, *settings):
        ranker = fit(examples, rows, *settings)
        learnt[ranker] = set(sessions[rows.numpy()])
        return ranker

    def scoring(examples, ranker, rows):
        if ranker in learnt:
            assert learnt[ranker].isdisjoint(sessions[rows.numpy()])
            judged.extend(rows.tolist())
        return score(examples, ranker, rows)

    monkeypatch.setattr(second_stage, "fit_ranker", fitting)
    monkeypatch.setattr(RankerExamples, "scores", scoring)
    second_stage.add_ranker(network, NOTHING, train, validation, 0)
    assert sorted(judged) == list(range(len(sessions)))


def test_a_ranker_that_does_not_help_is_left_out(noise, monkeypatch):
    monkeypatch.setattr(second_stage, "_cross_validated_gains", lambda *_: {"NDCG@20": -0.1})
    model, scores, note = second_stage.add_ranker(noise[0], {"NDCG@20": 50.0}, *noise[1:3], 0)
    assert (model, scores) == (noise[0], {"NDCG@20": 50.0})
    assert "was left out: it took validation NDCG@20 from 50.00" in note


def test_the_other_items_follow_the_candidates_in_the_networks_order(noise):
    network, train, validation = noise[:3]
    model, examples = TwoStage.suited_to(network, validation), validation.thinned(20)
    model.fit(train)
    lists = top_items(model, examples, ITEMS), top_items(network, examples, ITEMS)
    for both, first in zip(*lists, strict=True):
        assert both[30:].tolist() == [item for item in first if item not in both[:30]]


def test_for_new_targets_a_model_is_asked_for_new_items_only():
    model = build_model({"name": "recent_items"}, 40)  # not fitted, so ties go by index
    examples = Examples.from_sessions([[*range(10, 40), 0, 39]]).take(np.array([29, 30]))
    metrics = metrics_by_target(scorer_of(model), examples, top_items(model, examples, 20))
    assert (metrics["new"]["examples"], metrics["new"]["MRR@20"]) == (1, 100)
    assert (metrics["repeated"]["examples"], metrics["repeated"]["MRR@20"]) == (1, 50)


def test_a_plain_run_reports_both_and_delivers_the_better_on_validation(finished_project):
    metrics, catalog = finished_project.metrics(), finished_project.catalog()
    assert list(metrics["test"]) == ["mtaw", "mtaw_plus", "popular", "recent_items"]
    assert metrics["test"]["mtaw_plus"]["MRR@20"] > metrics["test"]["mtaw"]["MRR@20"] + 2
    assert metrics["validation"]["mtaw_plus"]["NDCG@20"] > metrics["validation"]["mtaw"]["NDCG@20"]
    assert "mtaw was behind on validation, so it was continued" in metrics["notes"][-1]
    assert "Delivered: mtaw_plus" in finished_project.first_run.stdout
    model = catalog.load("model").for_vocabulary(vocabulary_digest(catalog.load("vocabulary")))
    assert isinstance(model, TwoStage)
    with finished_project.session("loss.gamma:6") as session:
        recipes = session.load_context().parameters.recipes
    assert recipes["mtaw"].loss.gamma == recipes["mtaw_plus"].loss.gamma == 6


def test_a_small_log_goes_without_the_ranker_and_a_worse_model_is_not_delivered(project):
    crippled = "recipes.mtaw_plus.model.scale:0.01,recipes.mtaw_plus.training.learning_rate:1e-9"
    catalog = project.run(
        TINY, crippled, "model.graph_rounds:0,training.epochs:8,sessions.validation_share:0.1"
    )
    assert catalog.load("metrics")["delivered"] == "mtaw"
    assert "was left out: the log is too small" in catalog.load("report")
