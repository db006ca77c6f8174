"""What is particular to mtaw_plus. test_model_contract.py holds it to every model's rules."""

import numpy as np
import pytest
import torch
from numba.extending import is_jitted
from torch.testing import assert_close

from mtaw.data.examples import Examples
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.evaluation import protocol, second_stage
from mtaw.evaluation.by_target import metrics_by_target
from mtaw.evaluation.ranking import Ranking, recommend, top_items
from mtaw.models import build_model, evidence
from mtaw.models.candidates import candidates
from mtaw.models.config import ModelConfig
from mtaw.models.mtaw_plus.graph_start import smoothed_over_sessions
from mtaw.models.past_sessions import PastSessions
from mtaw.models.questions import as_question
from mtaw.models.reranked import Reranked
from mtaw.models.top import EVERY_ITEM
from mtaw.training.trainer import Trainer
from tests.helpers import TINY, gradients_of, one_batch, random_sessions, shipped_recipes

ITEMS = 200
RECIPE = shipped_recipes()["mtaw_plus"].but(
    model={"dimension": 16, "candidates": 30}, training={"epochs": 3, "device": "cpu"}
)
NOTHING = {"NDCG@20": 0.0}


def shortlist(past_sessions, prefixes, width=10):
    past = PastSessions()
    past.fit(Examples.from_sessions(past_sessions), ITEMS)
    (batch,) = one_batch(Examples.from_open_sessions(prefixes), 40).groups
    items = np.full((len(prefixes), width), -1)
    features = np.zeros((*items.shape, evidence.FEATURES), np.float32)
    for row, results in enumerate(zip(items, features, strict=True)):
        evidence.shortlist(past.arrays(), as_question([batch]), row, np.arange(width), 3, *results)
    return items, features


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
    no_dropout = dict.fromkeys(["input_dropout", "interest_dropout", "item_dropout"], 0)
    recipe = RECIPE.but(
        model=no_dropout,
        loss={"gamma": gamma},
        training={"batch_size": 999, "precision": "float32"},
    )
    examples = Examples.from_sessions(random_sessions(0, 40, 12))
    trainer = Trainer(build_model(recipe.model, 15), examples, recipe.loss, recipe.training)
    loss, gradients = gradients_of(trainer)
    groups, targets, _ = one_batch(examples, 40)
    log_p = trainer.model.score(groups).gather(1, targets[:, None])
    expected = -((2 - 2 * log_p.exp()) ** gamma * log_p).mean()
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    plain = torch.autograd.grad(expected, list(trainer.model.parameters()))
    assert_close(gradients, list(plain), atol=1e-4 * 2**gamma, rtol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"positions": "from_last", "dimension": 7, "window": 5, "scale": 40},
        {"positions": "from_first", "input_residual": False, "distance_bias": False},
        {"enhance_interests": False, "repeat_head": False},
    ],
)
@torch.no_grad()
def test_the_compiled_network_gives_the_scores_of_the_one_that_trains(settings):
    model = build_model(RECIPE.but(model=settings).model, ITEMS).eval()
    examples = Examples.from_sessions(random_sessions(0, 30, 9, longest=50))
    model.fit(examples)
    random = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight += 0.1 * torch.randn(weight.shape, generator=random)
    groups = one_batch(examples, model.window).groups
    items, scores = model.scorer().best(groups, 25, EVERY_ITEM)
    assert_close(scores, model.score(groups).topk(25).values, atol=1e-4, rtol=0)
    assert_close(scores, model.score(groups).gather(1, items), atol=1e-4, rtol=0)


@pytest.mark.parametrize("returns", [True, False])
def test_it_learns_whether_visitors_return(returns, tmp_path):
    walks = np.random.default_rng(0).random((1300, ITEMS)).argsort()[:, :4].tolist()
    sessions = [[*walk[:3], walk[1 if returns else 3]] for walk in walks]
    train, validation = map(Examples.from_sessions, (sessions[:400], sessions[400:1200]))
    model = protocol.fit_model(RECIPE, ITEMS, train, 3, tmp_path / "checkpoint")
    if not returns:  # the head only adds weight; it is the ranker that takes it away
        described = second_stage.describe_candidates(model, train, validation)
        weights, _ = second_stage.choose_ranker(described, NOTHING, 0)
        model = second_stage.with_ranker(model, weights, train)
    best = recommend(model, [session[:3] for session in sessions[1200:]], k=1)[:, 0]
    share = np.mean(best == [session[1] for session in sessions[1200:]])
    assert share > 0.95 if returns else share < 0.1


def test_past_sessions_propose_what_followed_and_describe_it():
    (items,), (features,) = shortlist([[150, 160, 170]] * 5 + [[160, 180]], [[150, 160]])
    assert items.tolist() == [170, 180, *range(8)]
    shares = np.expm1(features[:3, evidence.NEXT]) * evidence.UNIT
    assert shares == pytest.approx([5 / 8, 1 / 8, 0], rel=1e-4)  # of 6 clicks, and 2 of doubt
    assert (features[:3, evidence.AFTER_THE_SAME_PAIR] > 0).tolist() == [True, False, False]


def test_only_an_items_latest_clicks_are_read():
    old, latest = [[150, 160]] * 999, [[150, 170]] * evidence.LATEST_CLICKS
    assert shortlist(old + latest, [[150]])[0].tolist() == [[170, *range(9)]]


def test_the_compiled_loops_do_what_their_python_says(monkeypatch):
    sessions = [*random_sessions(0, 150, ITEMS), *random_sessions(1, 3, 30, longest=70)]
    prefixes = random_sessions(2, 12, 40)
    compiled = shortlist(sessions, prefixes)
    for name, function in list(vars(evidence).items()):
        if is_jitted(function):
            monkeypatch.setattr(evidence, name, function.py_func)
    assert_close(shortlist(sessions, prefixes), compiled, atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """The best epoch's network on sessions with no pattern, their examples, and its history."""
    train, validation = (Examples.from_sessions(random_sessions(s, 600, ITEMS)) for s in (0, 1))
    checkpoint = tmp_path_factory.mktemp("noise") / "checkpoint"
    arguments = RECIPE.but(training={"epochs": 9}), ITEMS, train, validation, checkpoint
    history, network = protocol.choose_epochs(*arguments)
    return network, train, validation, history, protocol.choose_epochs(*arguments)[1]


def test_the_ranker_learns_from_the_best_epoch_even_after_resuming(noise):
    network, _, validation, history, resumed = noise
    assert history.best_epoch < len(history.epochs)
    best = history.epochs[history.best_epoch - 1].validation
    assert protocol.validate(network, validation) == protocol.validate(resumed, validation) == best


def test_on_noise_the_rankers_validation_stays_at_chance(noise):
    _, verdict = second_stage.choose_ranker(
        second_stage.describe_candidates(*noise[:3]), NOTHING, 0
    )
    assert verdict["validation"]["P@20"] == pytest.approx(100 * 20 / ITEMS, abs=1.5)


def test_the_ranker_is_never_judged_on_a_session_that_it_learnt_from(noise, monkeypatch):
    described = second_stage.describe_candidates(*noise[:3])
    fit, score, learnt, judged = second_stage.fit_ranker, second_stage.scores_of, {}, []

    def fitting(examples, rows, seed):
        ranker = fit(examples, rows, seed)
        learnt[ranker] = set(examples.sessions[rows].tolist())
        return ranker

    def scoring(ranker, examples, rows):
        assert learnt[ranker].isdisjoint(examples.sessions[rows].tolist())
        judged.extend(rows.tolist())
        return score(ranker, examples, rows)

    monkeypatch.setattr(second_stage, "fit_ranker", fitting)
    monkeypatch.setattr(second_stage, "scores_of", scoring)
    second_stage.choose_ranker(described, NOTHING, 0)
    assert sorted(judged) == list(range(len(described["targets"])))


def test_a_ranker_that_does_not_help_is_left_out(noise):
    described, better = second_stage.describe_candidates(*noise[:3]), {"NDCG@20": 50.0}
    weights, verdict = second_stage.choose_ranker(described, better, 0)
    assert (weights, verdict["validation"]) == ({}, better)
    assert "goes without its ranker, which takes validation NDCG@20 from 50.00" in verdict["note"]


@torch.no_grad()
def test_the_compiled_ranker_gives_the_scores_of_the_one_that_trains(noise):
    model = Reranked(noise[0])
    model.fit(noise[1])
    random = torch.Generator().manual_seed(0)
    for values in (model.ranker.correction, model.ranker.mean, model.ranker.spread):
        values += torch.rand(values.shape, generator=random)
    groups = one_batch(noise[2].thinned(100), model.window).groups
    found = candidates(model.compiled_parts(), as_question(groups), 0)
    items, *inputs = map(torch.from_numpy, found[:3])
    assert_close(model.score(groups).gather(1, items), model.ranker(*inputs), atol=1e-4, rtol=0)


def test_the_other_items_follow_the_candidates_in_the_networks_order(noise):
    network, train, validation = noise[:3]
    model, examples = Reranked(network), validation.thinned(20)
    model.fit(train)
    lists = top_items(model, examples, ITEMS), top_items(network, examples, ITEMS)
    for both, first in zip(*lists, strict=True):
        assert both[30:].tolist() == [item for item in first if item not in both[:30]]


def test_for_new_targets_a_model_is_asked_for_new_items_only():
    model = build_model(ModelConfig("recent_items"), 40)  # not fitted, so ties go by index
    examples = Examples.from_sessions([[*range(10, 40), 0, 39]]).take(np.array([29, 30]))
    metrics = metrics_by_target(Ranking(model), examples, top_items(model, examples, 20))
    assert (metrics["new"]["examples"], metrics["new"]["MRR@20"]) == (1, 100)
    assert (metrics["repeated"]["examples"], metrics["repeated"]["MRR@20"]) == (1, 50)


def test_a_plain_run_reports_both_and_delivers_the_better_on_validation(finished_project):
    metrics, catalog = finished_project.metrics(), finished_project.catalog()
    assert list(metrics["test"]) == ["mtaw", "mtaw_plus", "popular", "recent_items"]
    assert metrics["test"]["mtaw_plus"]["MRR@20"] > metrics["test"]["mtaw"]["MRR@20"] + 2
    assert metrics["validation"]["mtaw_plus"]["NDCG@20"] > metrics["validation"]["mtaw"]["NDCG@20"]
    assert "Delivered: mtaw_plus" in finished_project.first_run.stdout
    model = catalog.load("model").for_vocabulary(vocabulary_digest(catalog.load("vocabulary")))
    assert isinstance(model, Reranked)
    with finished_project.session("loss.gamma:6") as session:
        recipes = session.load_context().parameters.recipes
    assert recipes["mtaw"].loss.gamma == recipes["mtaw_plus"].loss.gamma == 6


def test_a_small_log_goes_without_the_ranker_and_a_worse_model_is_not_delivered(project):
    crippled = "recipes.mtaw_plus.model.scale:0.01,recipes.mtaw_plus.training.learning_rate:1e-9"
    catalog = project.run(TINY, crippled, "model.graph_rounds:0,training.epochs:8")
    assert catalog.load("metrics")["delivered"] == "mtaw"
    assert "goes without its ranker: the log is too small" in catalog.load("report")
    assert catalog.load("ranker") == {}
