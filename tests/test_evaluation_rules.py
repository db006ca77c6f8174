"""The rules of docs/evaluation.md, under the same numbers. test_model_contract.py has the rest."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mtaw import Recommender
from mtaw.artifacts.folder import NewFolder
from mtaw.data.examples import Examples
from mtaw.data.vocabulary import item_ids, vocabulary_digest
from mtaw.evaluation.held_out import HeldOut
from mtaw.evaluation.metrics import ranking_metrics
from mtaw.evaluation.ranking import recommend, top_items
from mtaw.inference.top_k import top_k
from mtaw.models.registry import build_model
from mtaw.pipelines.evaluation.pipeline import TEST_DATA
from tests.helpers import (
    TINY,
    assert_same_lists,
    prefixes_and_targets,
    random_sessions,
    write_split,
)

ITEMS = 30
TRAINING = random_sessions(0, 80, ITEMS)


def run_on_split(project, folder, training, test, epochs=2):
    write_split(folder, all_train_seq=training, test=prefixes_and_targets(test))
    return project.run(TINY, f"data.path:{folder},training.epochs:{epochs}")


def model_of(catalog, name="model"):
    return catalog.load(name).for_vocabulary(vocabulary_digest(catalog.load("vocabulary")))


def same_weights(first, second):
    second = second.state_dict()
    first = first.state_dict()
    return first.keys() == second.keys() and all(torch.equal(first[n], second[n]) for n in first)


def test_1_the_test_set_decides_nothing(project, tmp_path):
    first, second = (
        run_on_split(project, tmp_path / "split", TRAINING, random_sessions(seed, 9, ITEMS))
        for seed in (1, 2)
    )
    assert first.load("metrics")["test"] != second.load("metrics")["test"]
    for name in ("model", "popular_model", "recent_items_model"):
        assert same_weights(model_of(first, name), model_of(second, name))
    assert first.load("delivery") == second.load("delivery")


def test_1_the_latest_sessions_choose_and_then_train_the_final_model(project, tmp_path):
    # One epoch, so that the final models cannot differ merely by the epoch chosen.
    first, second = (
        run_on_split(project, tmp_path / "split", [*TRAINING, latest], TRAINING[:5], epochs=1)
        for latest in ([1, 2] * 8, [3, 4] * 8)
    )
    for name in ("mtaw", "mtaw_plus"):
        first_epoch = [c.load("training_histories")[name]["epochs"][0] for c in (first, second)]
        assert first_epoch[0]["loss"] == first_epoch[1]["loss"]
        assert first_epoch[0]["validation"] != first_epoch[1]["validation"]
        digest = vocabulary_digest(first.load("vocabulary"))
        models = (c.load("models")[name].for_vocabulary(digest) for c in (first, second))
        assert not same_weights(*models)
    assert not same_weights(model_of(first, "popular_model"), model_of(second, "popular_model"))


@pytest.mark.parametrize("refit", ["continue", "retrain"])
def test_1_the_final_model_follows_from_the_epoch_that_validation_chose(
    project, monkeypatch, refit
):
    scores = iter([1, 3, 2, 2, 1, 3])
    monkeypatch.setattr(
        "mtaw.evaluation.ranking.ranking_metrics",
        lambda *_: dict.fromkeys(["P@20", "MRR@20", "NDCG@20"], next(scores)),
    )
    stopped_early, capped = (
        project.run(
            TINY, f"model.name:mtaw,training.epochs:{n},training.patience:2,training.refit:{refit}"
        )
        for n in (9, 2)
    )
    assert len(stopped_early.load("metrics")["epoch_seconds"]) == 4
    assert same_weights(model_of(stopped_early), model_of(capped))


@pytest.mark.parametrize("levels", [1, 5, 100, 10_000])
@pytest.mark.parametrize("k", [1, 20, 3000])
def test_2_ties_go_to_the_lower_index(levels, k):
    scores = np.random.default_rng(levels).integers(levels, size=(50, 3000)).astype(np.float32)
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    assert (top_k(torch.from_numpy(scores), torch.tensor(k))[0].numpy() == expected).all()


def test_2_a_model_that_knows_nothing_gains_nothing_from_ties():
    model = build_model({"name": "popular"}, 100)  # not fitted, so all its scores are equal
    examples = Examples.from_sessions([[0, target] for target in range(100)])
    metrics = ranking_metrics(top_items(model, examples, 20), examples.targets, 100)
    assert (metrics["P@10"], metrics["P@20"]) == pytest.approx((10, 20))


def test_4_recommendations_are_the_lists_that_were_evaluated(finished_project, tmp_path):
    catalog = finished_project.catalog()
    vocabulary = catalog.load("vocabulary")
    ids = item_ids(vocabulary)
    manifest, folder = {"excludes_current_item": True}, tmp_path / "tested"
    table = catalog.load("catalogue")
    table = replace(table, table=table.table.drop_columns("in_stock"))  # as a training's test does
    NewFolder(model_of(catalog), ids, np.ones(len(ids)), manifest, None, table).save(folder)
    rows = catalog.load("test_predictions").where("model = 'mtaw_plus'").local()
    test = HeldOut.from_tables(*map(catalog.load, TEST_DATA))
    examples, names = test.examples, np.array(test.item_ids)
    types = np.array(["view", "cart", "purchase"])[examples.columns["type"]]
    events = [
        {"item": item, "type": kind}
        for item, kind in zip(names[examples.clicks], types, strict=True)
    ]
    sessions = [
        events[end - size : end] for end, size in zip(examples.ends, examples.lengths, strict=True)
    ]
    histories = [names[examples.histories.prefix(number)] for number in range(len(examples))]
    lists = Recommender.load(folder).recommend(sessions, k=21, histories=histories)
    assert_same_lists(lists, [items for (items,) in rows.select("items").fetchall()])


def test_5_a_published_split_is_not_filtered_and_keeps_its_test_only_items(project, tmp_path):
    training, test = [[10, 500], [500, 7, 10], [7, 10]], [[10, 999, 800]]
    catalog = run_on_split(project, tmp_path / "split", training, test)
    assert item_ids(catalog.load("vocabulary")) == ["10", "500", "7", "800", "999"]
    metrics = catalog.load("metrics")
    assert (metrics["data"]["train_examples"], metrics["data"]["test_examples"]) == (4, 2)
    assert metrics["test"]["mtaw"]["P@10"] == 100


def test_6_recent_items_lists_the_session_latest_first_and_then_popular_items():
    lists = {}
    for name in ("popular", "recent_items"):
        model = build_model({"name": name}, 6)
        model.fit(Examples.from_sessions([[4, 4, 4, 2, 2], [5, 3]]))
        lists[name] = recommend(model, [[0, 3, 1, 0], [5]], k=6).tolist()
    assert lists["popular"] == [[4, 2, 3, 5, 0, 1]] * 2
    assert lists["recent_items"] == [[0, 1, 3, 4, 2, 5], [5, 4, 2, 3, 0, 1]]
