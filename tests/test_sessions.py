from collections import Counter

import numpy as np
import pytest

from mtaw.data.config import DataConfig
from mtaw.data.log import read_log
from mtaw.errors import UserError
from tests.helpers import (
    START,
    examples_of,
    log_rows,
    random_sessions,
    session_lists,
    sessions_of,
    split_of,
    write_log,
)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.csv"


def test_clicks_are_ordered_by_time_and_then_by_file_order(log):
    rows = [("s", "c", 3), ("t", "x", 1), ("s", "z", 1), ("s", "a", 1), ("t", "y", 9)]
    write_log(log, [(session, item, START + second) for session, item, second in rows])
    assert session_lists(sessions_of(log)) == [["z", "a", "c"], ["x", "y"]]


def test_only_a_pause_longer_than_the_gap_starts_a_session(log):
    times = START + np.cumsum([0, 1799, 1800, 1801])
    rows = [*zip("uuuu", "abcd", times, strict=True), ("v", "e", START + 1)]
    write_log(log, rows, header="visitor_id,item_id,timestamp")
    assert session_lists(sessions_of(log)) == [["a", "b", "c"], ["d"], ["e"]]


def test_session_ids_are_kept_and_rows_without_one_go_by_visitor(log):
    rows = [("s", "", "a", 0), ("s", "u", "b", 9000), ("", "v", "c", 1), ("", "w", "d", 2)]
    write_log(log, rows, header="session,visitor,item,time")
    assert session_lists(sessions_of(log)) == [["a", "b"], ["c"], ["d"]]


@pytest.mark.parametrize("seed", range(3))
def test_the_splits_follow_one_another_in_time_and_every_click_is_accounted_for(log, seed):
    rows = log_rows(random_sessions(seed, count=200, items=150), seconds_apart=3)
    write_log(log, np.random.default_rng(seed).permutation(rows))
    split, account = split_of(log)
    dates = split.df().groupby("split").date
    assert dates.max()["train"] <= dates.min()["validation"]
    assert dates.max()["validation"] < dates.min()["test"]
    assert account.removed.sum() + len(split) == len(rows)


def test_test_clicks_do_not_count_towards_an_items_support(log):
    write_log(log, log_rows(["ab"] * 8 + ["abr"] + ["rrrrrab"]))
    assert "r" not in split_of(log)[0].df().item.tolist()
    published, _ = split_of(log, recipe="published", test_seconds=500)
    assert session_lists(published, "test") == [list("rrrrrab")]


def test_nothing_in_the_test_period_shapes_training(log):
    past = random_sessions(0, count=180, items=200)

    def training_and_catalogue(seed):
        write_log(log, log_rows(past + random_sessions(seed, count=20, items=300)))
        training, _, catalogue = examples_of(read_log(log, DataConfig())[0])
        return training, catalogue

    assert training_and_catalogue(1) == training_and_catalogue(2)


def published_recipe(sessions, dates, window, longest):
    """The published preprocessing in plain Python."""
    kept = {number: items for number, items in enumerate(sessions) if len(items) >= 2}
    support = Counter(item for items in kept.values() for item in items)
    kept = {n: [item for item in items if support[item] >= 5] for n, items in kept.items()}
    numbers = sorted((n for n in kept if 2 <= len(kept[n]) <= longest), key=dates.__getitem__)
    cut = dates[numbers[-1]] - window
    training = [kept[n] for n in numbers if dates[n] < cut]
    known = {item for items in training for item in items}
    test = [[item for item in kept[n] if item in known] for n in numbers if dates[n] > cut]
    return training, [items for items in test if len(items) >= 2]


@pytest.mark.parametrize("seed", range(3))
def test_the_published_recipe_matches_its_plain_statement(log, seed):
    random = np.random.default_rng(seed)
    sessions = [[str(item) for item in s[1:]] for s in random_sessions(seed, 200, items=220)]
    dates = (START + 50 * random.integers(6, size=len(sessions))).tolist()
    write_log(log, [(n, item, dates[n]) for n, items in enumerate(sessions) for item in items])
    split, _ = split_of(log, recipe="published", test_seconds=100, max_clicks=7, max_id=179)
    training, test = published_recipe(sessions[:180], dates, window=100, longest=7)
    assert session_lists(split, "train") + session_lists(split, "validation") == training
    assert session_lists(split, "test") == test


def test_coarse_dates_still_leave_a_test_day(log):
    days = ["2024-05-01"] * 5 + ["2024-05-02"] * 5
    write_log(log, [(n, item, day) for n, day in enumerate(days) for item in "ab"])
    assert len(session_lists(split_of(log)[0], "test")) == 5


@pytest.mark.parametrize(
    ("sessions", "settings", "cause"),
    [
        (["a"] * 20, {}, r"sessions\.min_clicks"),
        (["ab"] * 20, {"min_item_clicks": 100}, r"sessions\.min_item_clicks"),
        (["abc"] * 20, {"max_clicks": 2}, r"sessions\.max_clicks"),
        (["ab"] * 9 + ["yz"], {}, "No test clicks .* items that training lacks"),
        (["ab"] * 20, {"test_seconds": 1e6}, r"sessions\.test_seconds"),
        (["ab"] * 20, {"by": "gap"}, r"no visitor \(sessions\.by"),
        (["ab"] * 20, {"max_id": 5}, r"sessions\.max_id"),
        (["ab"], {}, "cannot be split by time"),
        (["aaaaa", "aa"], {}, "Only one session"),
    ],
)
def test_data_that_a_filter_empties_names_the_filter(log, sessions, settings, cause):
    write_log(log, log_rows(sessions))
    with pytest.raises(UserError, match=cause):
        split_of(log, **settings)
