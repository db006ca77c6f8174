"""What every model in `MODELS` must do. Numbered tests are of the rules in docs/evaluation.md."""

from functools import cache

import numpy as np
import pytest
import torch

from mtaw.artifacts.folder import ModelFolder, NewFolder
from mtaw.artifacts.trained_model import TrainedModel
from mtaw.data.catalogue import Catalogue
from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.evaluation import protocol, second_stage
from mtaw.evaluation.ranking import recommend, top_items
from mtaw.inference.filters import Filter
from mtaw.inference.stages import scorer_of
from mtaw.models.base import SoftmaxModel
from mtaw.models.registry import BASELINES, MODELS, build_model
from mtaw.training.batching import fixed_batches
from tests.helpers import (
    NO_DROPOUT,
    TINY,
    assert_lists_were_evaluated,
    fit_model,
    gradients_of,
    random_sessions,
    scores_of,
    shipped_recipes,
    shop_rows,
    trainer_for,
    write_log,
)

ITEMS = 64  # the last 4 are never clicked
TRIPLES = [[first, first + 20, first + 40] for first in range(20)]
NOISE = random_sessions(0, 25, 60)
TRAINING = Examples.from_sessions([*TRIPLES * 15, *NOISE, [7] * 30])
QUESTIONS = random_sessions(1, 40, ITEMS)

SOFTMAX_MODELS = [n for n in MODELS if isinstance(build_model({"name": n}, 1), SoftmaxModel)]


def with_settings(recipe, **settings):
    """Those of them that its model reads."""
    return recipe.but(model={key: settings[key] for key in settings if key in recipe.model})


def recipe_of(name):
    """Its own, with the AW loss, and small enough for a test."""
    return with_settings(shipped_recipes()[name], dimension=32, window=8, candidates=24).but(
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
    whole = second_stage.with_ranker(model, TRAINING, validation)
    assert whole.first_stage() is model
    return whole


def lists_of(model, examples, *arguments, **options):
    scorer = scorer_of(model)
    scorer.batch_size = 37  # leaves a last, smaller batch
    items, scores, _ = map(torch.from_numpy, scorer.lists(examples, *arguments, **options))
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


@pytest.mark.parametrize("k", [1, 20, ITEMS])
def test_4_its_folder_serves_the_scores_that_it_is_evaluated_by(model, k, tmp_path):
    ids, path = list(map(str, range(ITEMS))), tmp_path / "folder"
    NewFolder(model, ids, np.ones(ITEMS), {}, None, Catalogue()).save(path)
    served = ModelFolder.open(path).load_scorer(Products.of(ids, Catalogue()))
    examples = Examples.from_open_sessions([*QUESTIONS * 2, [], [ITEMS, 1]], are_moves=True)
    for allowed, new_only in [(None, False), (Filter(np.arange(ITEMS) % 3 > 0, ITEMS), True)]:
        ours, theirs = (
            s.lists(examples, k, allowed, new_only=new_only) for s in (scorer_of(model), served)
        )
        np.testing.assert_allclose(theirs.scores, ours.scores, atol=1e-4)
        assert np.mean(theirs.items == ours.items) > 0.99  # all but equal scores may swap


def test_it_is_updated_on_new_sessions_with_new_items(model, tmp_path):
    sessions = [*TRIPLES * 15, *[[1, ITEMS, ITEMS + 1]] * 200]
    examples, recipe = Examples.from_sessions(sessions), recipe_of(model.config.name)
    data = protocol.same_items(model, ITEMS + 2), examples, examples.targets >= ITEMS
    recipe = recipe.but(training={"epochs": 10})
    updated, _ = protocol.update(model, *data, recipe, 1, tmp_path / "checkpoint")
    assert type(updated) is type(model)
    assert ITEMS + 1 in recommend(updated, [[1, ITEMS]], k=3)[0]


def test_2_every_item_and_nothing_else_is_ranked_in_float32(model):
    ranked = top_items(model, Examples.from_sessions(QUESTIONS), k=ITEMS + 5)
    assert (np.sort(ranked) == np.r_[[-1] * 5, :ITEMS]).all()
    assert scores_of(model, QUESTIONS).dtype == torch.float32


def test_2_each_example_counts_exactly_once(model):
    expected = scores_of(model, QUESTIONS)
    items, scores = lists_of(model, Examples.from_sessions(QUESTIONS), k=20)
    torch.testing.assert_close(scores, expected.topk(20).values, atol=1e-4, rtol=0)
    torch.testing.assert_close(scores, expected.gather(1, items), atol=1e-4, rtol=0)


@pytest.mark.parametrize("allowed_count", [0, 3, 30, ITEMS])
@pytest.mark.parametrize("k", [5, 40])
def test_a_filter_leaves_as_many_items_as_it_can(model, allowed_count, k):
    allowed = np.random.default_rng(0).permutation(ITEMS) < allowed_count
    examples = Examples.from_sessions(QUESTIONS)
    items, scores = lists_of(model, examples, k, Filter(allowed, ITEMS), new_only=True)
    assert (scores[:, :-1] >= scores[:, 1:]).all()
    assert torch.equal(scores.isfinite(), items >= 0)
    for example, listed in enumerate(items.tolist()):
        left = set(np.flatnonzero(allowed).tolist()) - set(examples.prefix(example))
        assert len(left.intersection(listed)) == min(k, len(left)) == k - listed.count(-1)


@pytest.mark.parametrize("prefix", [[0], [63], [0, 1, 0], [5, 5], list(range(11))])
def test_3_scores_depend_on_neither_target_nor_later_clicks_nor_batch(model, prefix):
    alone = scores_of(model, [[*prefix, 20]])[len(prefix) - 1]
    for rest, others in [([21], []), ([20, 22, 23, 24], []), ([25], QUESTIONS)]:
        scores = scores_of(model, [prefix + rest, *others])[len(prefix) - 1]
        torch.testing.assert_close(scores, alone, atol=1e-4, rtol=0)


def test_7_a_list_skips_unknown_items_and_never_holds_the_current_one(model):
    sessions = [[3, 23], [3, ITEMS, 23], [3, 23, ITEMS + 1], [ITEMS]]
    lists = scorer_of(model).lists(Examples.from_open_sessions(sessions, are_moves=True), ITEMS)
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
    catalog = project.run(TINY if name in SOFTMAX_MODELS else "", settings.format(name, *logs))
    assert set(catalog.load("metrics")["test"]) == {name, *BASELINES}
    for shown in (name, *BASELINES):
        assert f"<td>{shown}</td>" in catalog.load("report")
    assert_lists_were_evaluated(catalog)


@cache
def first_step(name, softmax, precision="float32", *, fixed_shapes=False):
    no_dropout = NO_DROPOUT | {"dropout": 0, "graph_dropout": 0}
    recipe = with_settings(recipe_of(name), **no_dropout).but(
        loss={"softmax": softmax, "samples": ITEMS, "self_supervision": 0},
        training={"batch_size": 600, "precision": precision},
    )
    examples = Examples.from_sessions(random_sessions(2, 150, ITEMS, longest=14))
    trainer = trainer_for(recipe, examples, ITEMS)
    if fixed_shapes:
        trainer.batches = fixed_batches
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
