"""Evaluation rule 7: on a user's own log, every move counts, and nothing else does."""

import numpy as np
import pytest

from mtaw.data.examples import Examples
from mtaw.data.preparation.steps import steps_of
from mtaw.errors import UserError
from mtaw.evaluation import protocol
from mtaw.evaluation.intervals import score_interval
from mtaw.models.trending import trending_clicks
from tests.helpers import (
    START,
    TINY,
    assert_lists_were_evaluated,
    dropped,
    examples_of,
    grouped,
    log_rows,
    pairs,
    prepare,
    read,
    shipped_recipes,
    shop_rows,
    write_log,
)

PAST = log_rows(["abc"] * 9)
LATER = START + 10**5


def moves_after(log, rows, header="session_id,item_id,timestamp", past=PAST, **settings):
    events = read(write_log(log, [*past, *rows], header))[0]
    test = examples_of(events, test_seconds=50_000, **settings)[1]
    return [("".join(prefix), target) for prefix, target in test]


def test_repeats_and_the_lines_of_an_order_stay_in_the_prefix_and_are_no_targets(log):
    clicks = zip("aabxycb", [1, 2, 3, 4, 4, 4, 5], strict=True)
    rows = [("s", item, LATER + second) for item, second in clicks]
    assert moves_after(log, rows) == [("aa", "b"), ("aab", "x"), ("aabxyc", "b")]
    assert len(moves_after(log, rows, steps="order")) == 5


@pytest.mark.parametrize("settings", [{"min_item_clicks": 5}, {"min_clicks": 3}, {"max_clicks": 3}])
def test_no_filter_changes_validation_or_the_test(log, settings):
    def held_out(**settings):
        _, *tables = prepare(read(log)[0], **settings)[0]
        return [sorted(t.where("is_target").local().select("row").fetchall()) for t in tables]

    write_log(log, shop_rows(0, 400, items=300))
    assert held_out(**settings) == held_out()


@pytest.mark.parametrize("seed", range(4))
def test_the_test_set_is_every_move_after_the_cut(log, seed):
    """Sessions overlap, so some span the cut."""
    random = np.random.default_rng(seed)
    columns = random.integers(60, size=400), random.integers(9, size=400)
    times = START + 11 * columns[0] + random.integers(30, size=400)
    rows = sorted(zip(columns[0], map(str, columns[1]), times, strict=True), key=lambda row: row[2])
    expected = [
        ([item for item, _ in clicks[:end]], clicks[end][0])
        for clicks in grouped((session, rest) for session, *rest in rows)
        for end in range(1, len(clicks))
        if clicks[end][0] != clicks[end - 1][0]
        and clicks[end][1] > max(clicks[end - 1][1], times.max() - 100)
    ]
    events = read(write_log(log, rows))[0]
    assert sorted(examples_of(events, test_seconds=100, duplicates="keep")[1]) == sorted(expected)


@pytest.mark.parametrize(
    ("time_of", "cause"),
    [
        (lambda number, place: f"2024-05-{number + 1:02}", "no seconds"),
        (lambda number, place: f"2024-05-{number + 1:02} 10:0{place // 2}", "no seconds"),
        (lambda number, place: START + 86_401 * number, "log of orders"),
    ],
)
def test_where_times_cannot_tell_clicks_apart_the_order_defines_a_step(log, time_of, cause):
    rows = [(n, item, time_of(n, place)) for n in range(10) for place, item in enumerate("abbc")]
    events = read(write_log(log, rows))[0]
    (_, _, test), ids, split, (_, account) = prepare(events, duplicates="keep")
    assert pairs(Examples.from_tables(test), ids.__getitem__) == [(["a"], "b"), ([*"abb"], "c")]
    assert steps_of(split) == "order"
    assert cause in account.notes[0]
    assert "the file's order defines a step" in account.notes[0]


def test_an_order_column_defines_the_steps_of_a_log_with_dates(log):
    past = [(n, item, "2024-05-01", place) for n in range(9) for place, item in enumerate("abc")]
    rows = [("s", item, "2024-05-03", place) for item, place in zip("cab", [9, 1, 1], strict=True)]
    assert moves_after(log, rows, "session,item,date,timeframe", past) == [("ab", "c")]


def test_an_item_that_first_appears_in_validation_is_a_miss_there(log, tmp_path):
    write_log(log, log_rows(["abc"] * 18 + ["xyxa"] + ["ab"] * 2))
    (train, validation, _), ids, _, _ = prepare(read(log)[0], validation_share=0.05)
    train, validation = map(Examples.from_tables, (train, validation))
    recipe = shipped_recipes()["mtaw_plus"].but(training={"epochs": 1})
    _, history, _ = protocol.select(recipe, len(ids), train, validation, tmp_path / "saved")
    assert ids == list("abcxy")
    assert history.epochs[0].validation["P@20"] == pytest.approx(100 / 3)  # the fallback has "a"


def test_the_fallback_follows_a_trend_only_where_there_is_one():
    steady = np.random.default_rng(0).zipf(1.5, 20_000) % 500
    assert trending_clicks(steady, 500).tolist() == np.bincount(steady, minlength=500).tolist()
    news = np.arange(20_000) // 200 + np.arange(20_000) % 10
    assert trending_clicks(news, 109).argmax() > 90


def test_the_interval_by_session_covers_the_truth_as_often_as_it_says():
    random, sessions = np.random.default_rng(0), np.arange(80).repeat(10)
    samples = (random.random(800) < random.beta(0.6, 0.4, 80)[sessions] for _ in range(500))
    intervals = [score_interval(hits.astype(float), sessions) for hits in samples]
    assert np.mean([each["low"] <= 60 <= each["high"] for each in intervals]) == pytest.approx(
        0.95, abs=0.025
    )


def test_unknown_items_are_misses_and_the_delivered_model_then_learns_them(project, log):
    write_log(log, log_rows(["abc"] * 18 + ["axya"] * 2))
    catalog = project.run(TINY, f"data.path:{log},model.name:mtaw")
    metrics, recommender = catalog.load("metrics"), catalog.load("recommender")
    assert metrics["test"]["mtaw"]["P@20"] == pytest.approx(100 / 3)
    assert metrics["headline"]["unknown_target_share"] == pytest.approx(200 / 3)
    assert "before the test period" in metrics["model_statement"]
    assert (metrics["data"]["items"], recommender.item_ids) == (3, list("abcxy"))
    assert recommender.manifest["data"]["examples"] == 18 * 2 + 2 * 3
    assert recommender.manifest["excludes_current_item"]
    assert sorted(dict(recommender.recommend([["a", "x"]])[0])) == list("abcy")


@pytest.mark.parametrize("settings", ["{0},data.test_path:{0}/Test.csv", "{0}", "{0}/*.csv"])
def test_a_test_log_is_tested_whole_and_never_learnt(project, tmp_path, settings):
    (folder := tmp_path / "split").mkdir()
    write_log(folder / "train.csv", log_rows(["abc"] * 20))
    later = [(s, item, time + 10**5) for s, item, time in log_rows(["abx", "xyx"])]  # ids restart
    write_log(folder / "Test.csv", later)
    catalog = project.run(TINY, "model.name:mtaw", f"data.path:{settings.format(folder)}")
    metrics, recommender = catalog.load("metrics"), catalog.load("recommender")
    assert (metrics["data"]["train_examples"], metrics["data"]["test_examples"]) == (40, 4)
    assert (recommender.item_ids, recommender.manifest["data"]["examples"]) == (list("abc"), 40)
    assert metrics["test"]["recent_items"]["P@20"] == 50  # it lists the unknown x
    assert metrics["headline"]["fallback_share"] == 50
    assert "never learnt: ['Test.csv']" in str(catalog.load("row_account")["notes"])
    assert_lists_were_evaluated(catalog)


def test_events_that_both_logs_have_leave_the_training_log(log, tmp_path):
    test = write_log(tmp_path / "later.csv", PAST[-6:])
    events = read(write_log(log, PAST), test_path=str(test))[0]
    (train, validation, _), _, _, (account, _) = prepare(events)
    assert len(train) + len(validation) == len(PAST) - sum(dropped(account).values()) == 21
    with pytest.raises(UserError, match="has every event of the training log"):
        prepare(read(write_log(log, PAST[-3:]), test_path=str(test))[0])
    with pytest.raises(UserError, match=r"data\.test_path: there is no file"):
        read(log, test_path="missing.csv")
