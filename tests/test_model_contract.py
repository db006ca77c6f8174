"""What every model in `MODELS` must do. Numbered tests are of the rules in docs/evaluation.md."""

from functools import cache

import numpy as np
import pytest
import torch

from mtaw.data.examples import Examples
from mtaw.evaluation import second_stage
from mtaw.evaluation.protocol import fit_model
from mtaw.evaluation.ranking import Ranking, recommend, top_items
from mtaw.models import build_model
from mtaw.models.base import SoftmaxModel
from mtaw.models.config import BASELINES, MODELS, ModelConfig
from mtaw.training.storage import TrainedModel
from mtaw.training.trainer import Trainer
from tests.helpers import (
    TINY,
    assert_lists_were_evaluated,
    gradients_of,
    random_sessions,
    scores_of,
    shipped_recipes,
    shop_rows,
    write_log,
)

ITEMS = 64  # the last 4 are never clicked
TRIPLES = [[first, first + 20, first + 40] for first in range(20)]
NOISE = random_sessions(0, 25, 60)
TRAINING = Examples.from_sessions([*TRIPLES * 15, *NOISE, [7] * 30])
QUESTIONS = random_sessions(1, 40, ITEMS)

SOFTMAX_MODELS = [n for n in MODELS if isinstance(build_model(ModelConfig(n), 1), SoftmaxModel)]
NO_DROPOUT = {name: 0 for name in vars(ModelConfig()) if name.endswith("dropout")}


def recipe_of(name):
    """Its own, with the AW loss, and small enough for a test."""
    return shipped_recipes()[name].but(
        model={"dimension": 32, "window": 8, "candidates": 24},
        loss={"gamma": 2, "samples": 32},
        training={"batch_size": 128, "learning_rate": 0.02, "decay_epochs": None, "device": "cpu"},
    )


@pytest.fixture(scope="module", params=[*MODELS, "mtaw_plus and its ranker"])
def model(request, tmp_path_factory):
    name, *with_ranker = request.param.split()
    checkpoint = tmp_path_factory.mktemp("contract") / "checkpoint"
    model = fit_model(recipe_of(name), ITEMS, TRAINING, 15, checkpoint).eval()
    if not with_ranker:
        return model
    validation = Examples.from_sessions([*TRIPLES * 9, *random_sessions(3, 30, 60)])
    described = second_stage.describe_candidates(model, TRAINING, validation)
    weights, _ = second_stage.choose_ranker(described, {"NDCG@20": 0}, seed=0)
    return second_stage.with_ranker(model, weights, TRAINING)


def lists_of(model, examples, *arguments, **options):
    ranking = Ranking(model)
    ranking.scorer = ranking.scorer._replace(batch_size=37)  # leaves a last, smaller batch
    items, scores, _ = map(torch.from_numpy, ranking.lists(examples, *arguments, **options))
    return items.long(), scores


def test_it_learns_a_planted_pattern(model):
    lists = recommend(model, [triple[:2] for triple in TRIPLES], k=3).tolist()
    if model.config.name in BASELINES:  # all that they can learn is which item is popular
        assert all(7 in items for items in lists)
    else:
        assert all(triple[2] in items for triple, items in zip(TRIPLES, lists, strict=True))


def test_it_survives_saving_and_loading(model, tmp_path):
    TrainedModel(model, "digest").save(tmp_path / "model")
    loaded = TrainedModel.load(tmp_path / "model").for_vocabulary("digest")
    assert torch.equal(scores_of(loaded, QUESTIONS), scores_of(model, QUESTIONS))


def test_2_every_item_and_nothing_else_is_ranked_in_float32(model):
    ranked = top_items(model, Examples.from_sessions(QUESTIONS), k=ITEMS + 5)
    assert (np.sort(ranked) == np.arange(ITEMS)).all()
    assert scores_of(model, QUESTIONS).dtype == torch.float32


def test_2_each_example_counts_exactly_once(model, monkeypatch):
    expected = scores_of(model, QUESTIONS)
    monkeypatch.setattr("mtaw.models.base.SCORES_PER_BLOCK", 37 * 13)
    items, scores = lists_of(model, Examples.from_sessions(QUESTIONS), k=20)
    torch.testing.assert_close(scores, expected.topk(20).values, atol=1e-4, rtol=0)
    torch.testing.assert_close(scores, expected.gather(1, items), atol=1e-4, rtol=0)


@pytest.mark.parametrize("allowed_count", [0, 3, 30, ITEMS])
@pytest.mark.parametrize("k", [5, 40])
def test_a_filter_leaves_as_many_items_as_it_can(model, allowed_count, k, monkeypatch):
    monkeypatch.setattr("mtaw.models.base.SCORES_PER_BLOCK", 37 * 13)
    allowed = torch.from_numpy(np.random.default_rng(0).permutation(ITEMS) < allowed_count)
    examples = Examples.from_sessions(QUESTIONS)
    items, scores = lists_of(model, examples, k, allowed, new_only=True)
    assert (scores[:, :-1] >= scores[:, 1:]).all()
    assert torch.equal(scores.isfinite(), items >= 0)
    for example, listed in enumerate(items.tolist()):
        left = set(allowed.nonzero()[:, 0].tolist()) - set(examples.prefix(example))
        assert len(left.intersection(listed)) == min(k, len(left)) == k - listed.count(-1)


@pytest.mark.parametrize("prefix", [[0], [63], [0, 1, 0], [5, 5], list(range(11))])
def test_3_scores_depend_on_neither_target_nor_later_clicks_nor_batch(model, prefix):
    alone = scores_of(model, [[*prefix, 20]])[len(prefix) - 1]
    for rest, others in [([21], []), ([20, 22, 23, 24], []), ([25], QUESTIONS)]:
        scores = scores_of(model, [prefix + rest, *others])[len(prefix) - 1]
        torch.testing.assert_close(scores, alone, atol=1e-4, rtol=0)


def test_7_a_list_skips_unknown_items_and_never_holds_the_current_one(model):
    sessions = [[3, 23], [3, ITEMS, 23], [3, 23, ITEMS + 1], [ITEMS]]
    lists = Ranking(model).lists(Examples.from_open_sessions(sessions, are_moves=True), ITEMS)
    plain, skipped, after_unknown, fallback = lists.items.tolist()
    assert plain == skipped
    assert sorted(plain) == [-1, *range(23), *range(24, ITEMS)]
    assert after_unknown == recommend(model, [[3, 23]], ITEMS)[0].tolist()
    assert (fallback[0], lists.is_fallback.tolist()) == (7, [False, False, False, True])


@pytest.mark.parametrize("name", MODELS)
def test_6_a_run_selects_it_by_name_reports_both_baselines_and_delivers_it(project, name):
    logs = [
        write_log(project.folder / file, shop_rows(first, count, items, first))
        for file, count, items, first in [("a.csv", 200, 40, 0), ("b.csv", 40, 50, 200)]
    ]
    settings = "model.name:{},training.epochs:1,data.path:{},data.test_path:{}"
    catalog = project.run(TINY, settings.format(name, *logs))
    assert set(catalog.load("metrics")["test"]) == {name, *BASELINES}
    for shown in (name, *BASELINES):
        assert f"<td>{shown}</td>" in catalog.load("report")
    assert_lists_were_evaluated(catalog)


@cache
def first_step(name, softmax, precision="float32", *, fixed_shapes=False):
    recipe = recipe_of(name).but(
        model=NO_DROPOUT,
        loss={"softmax": softmax, "samples": ITEMS, "self_supervision": 0},
        training={"batch_size": 600, "precision": precision},
    )
    model, examples = build_model(recipe.model, ITEMS), random_sessions(2, 150, ITEMS, longest=14)
    trainer = Trainer(
        model,
        Examples.from_sessions(examples),
        recipe.loss,
        recipe.training,
        fixed_shapes=fixed_shapes,
    )
    loss, gradients = gradients_of(trainer)
    return loss, torch.cat([gradient.flatten() for gradient in gradients])


@pytest.mark.parametrize("name", SOFTMAX_MODELS)
def test_its_fast_paths_give_the_gradients_of_plain_padded_batches(name):
    expected_loss, expected = first_step(name, "exact", fixed_shapes=True)
    for softmax, precision in [("exact", "float32"), ("sampled", "float32"), ("sampled", "auto")]:
        loss, gradients = first_step(name, softmax, precision)
        tolerance = 1e-3 if precision == "float32" else 0.05  # which may be bfloat16
        assert loss == pytest.approx(expected_loss, rel=tolerance)
        assert (gradients - expected).norm() < tolerance * expected.norm()
