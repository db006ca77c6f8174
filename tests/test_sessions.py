from collections import Counter

import numpy as np
import pytest

from mtaw.data.config import ColumnsConfig
from mtaw.errors import UserError
from tests.helpers import (
    START,
    dropped,
    examples_of,
    log_rows,
    prefixes_and_targets,
    prepare,
    random_sessions,
    read,
    sessions_in,
    sessions_of,
    split_of,
    write_log,
)


def test_clicks_are_ordered_by_time_and_then_by_file_order(log):
    rows = [("s", "c", 3), ("t", "x", 1), ("s", "z", 1), ("s", "a", 1), ("t", "y", 9)]
    write_log(log, [(session, item, START + second) for session, item, second in rows])
    assert sessions_of(log) == [["z", "a", "c"], ["x", "y"]]


def test_only_a_pause_longer_than_the_gap_starts_a_session(log):
    times = START + np.cumsum([0, 1799, 1800, 1801])
    rows = [*zip("uuuu", "abcd", times, strict=True), ("v", "e", START + 1)]
    write_log(log, rows, header="visitor_id,item_id,timestamp")
    assert sessions_of(log) == [["a", "b", "c"], ["d"], ["e"]]


def test_session_ids_are_kept_and_rows_without_one_go_by_visitor(log):
    rows = [("s", "", "a", 0), ("s", "u", "b", 9000), ("", "v", "c", 1), ("", "w", "d", 2)]
    write_log(log, rows, header="session,visitor,item,time")
    assert sessions_of(log) == [["a", "b"], ["c"], ["d"]]


@pytest.mark.parametrize("seed", range(5))
def test_sessions_from_gaps_match_their_plain_statement(log, seed):
    random = np.random.default_rng(seed)
    visitors, times = random.integers(5, size=400), START + 5 * random.integers(400, size=400)
    write_log(log, zip(visitors, range(400), times, strict=True), header="visitor,item,time")
    expected, previous = [], (None, 0)
    for visitor, time, item in sorted(zip(visitors, times, range(400), strict=True)):
        if visitor != previous[0] or time - previous[1] > 30:
            expected.append([])
        expected[-1].append(str(item))
        previous = visitor, time
    assert sorted(sessions_of(log, gap_seconds=30)) == sorted(expected)


@pytest.mark.parametrize("nothing", ["", "NA", "null", "(not set)"])
def test_rows_with_no_session_id_never_merge(log, nothing):
    rows = [(nothing, visitor, item, START) for visitor, item in ["ua", "vb", (nothing, "c")]]
    write_log(log, rows, header="session,visitor,item,time")
    assert sessions_of(log) == [["a"], ["b"]]
    assert dropped(read(log)[1]) == {"rows with no session and no visitor": 1}


def test_an_order_column_outranks_the_time_unless_it_is_turned_off(log):
    rows = [("s", "b", 20, "2024-01-01"), ("s", "a", 3, "2024-01-01")]
    write_log(log, rows, header="session,item,timeframe,date")
    assert sessions_of(log) == [["a", "b"]]
    assert sessions_in(read(log, columns=ColumnsConfig(order=""))[0])[0] == [["b", "a"]]


@pytest.mark.parametrize("seconds_apart", [3, 36, 160_000])  # minutes, two hours, a year
def test_the_splits_follow_one_another_in_time_and_every_click_is_accounted_for(log, seconds_apart):
    rows = log_rows(random_sessions(seconds_apart, count=200, items=150), seconds_apart)
    write_log(log, np.random.default_rng(0).permutation(rows))
    tables, _, split, accounts = prepare(read(log)[0])
    dates = split.local().df().groupby("split").date
    assert dates.max()["train"] <= dates.min()["validation"]
    assert dates.max()["validation"] < dates.min()["test"]
    assert 15 <= dates.size()["test"] <= 20
    assert sum(map(len, tables)) == accounts[-1].left
    assert sum(sum(dropped(a).values()) for a in accounts) + accounts[-1].left == len(rows)


def test_test_clicks_do_not_count_towards_an_items_support(log):
    write_log(log, log_rows(["ab"] * 8 + ["abr"] + ["rrrrrab"]))
    assert prepare(read(log)[0], min_item_clicks=5)[1] == ["a", "b"]
    assert prepare(read(log)[0])[1] == ["a", "b", "r"]
    assert split_of(log, recipe="published", test_seconds=500)[2] == [list("rrrrrab")]


def test_a_bot_changes_nothing(log):
    rows = log_rows(random_sessions(0, count=200, items=300))
    people = split_of(write_log(log, rows))
    write_log(log, rows + [("bot", n % 300, START + 19 * n) for n in range(10_001)])
    assert split_of(log) == people
    assert max(len(items) for part in split_of(log, bot_clicks=None) for items in part) > 10_000


@pytest.mark.parametrize("share", [1 / 4, 1 / 7, 1 / 16])
def test_a_training_share_keeps_the_last_examples_of_the_published_file(log, share):
    write_log(log, log_rows(random_sessions(0, count=200, items=150)))
    settings = {"recipe": "published", "test_seconds": 9500}
    training, validation, _ = split_of(log, **settings)
    published = list(zip(*prefixes_and_targets(training + validation), strict=True))
    kept, *rest = examples_of(read(log)[0], training_share=share, **settings)
    assert sorted(kept) == sorted(published[-int(len(published) * share) :])
    assert rest == [*examples_of(read(log)[0], **settings)[1:]]


def test_nothing_in_the_test_period_shapes_training(log):
    past = random_sessions(0, count=180, items=200)

    def training_and_catalogue(seed):
        write_log(log, log_rows(past + random_sessions(seed, count=20, items=300)))
        training, _, catalogue = examples_of(read(log)[0])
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
    split = split_of(log, recipe="published", test_seconds=100, max_clicks=7, max_id=179)
    training, test = published_recipe(sessions[:180], dates, window=100, longest=7)
    assert split[0] + split[1] == training
    assert split[2] == test


def test_coarse_dates_still_leave_a_test_day(log):
    days = ["2024-05-01"] * 5 + ["2024-05-02"] * 5
    write_log(log, [(n, item, day) for n, day in enumerate(days) for item in "ab"])
    assert len(split_of(log)[2]) == 5


@pytest.mark.parametrize(
    ("sessions", "settings", "cause"),
    [
        (["a"] * 20, {}, r"sessions\.min_clicks"),
        (["ab"] * 20, {"min_item_clicks": 100}, r"sessions\.min_item_clicks"),
        (["abc"] * 20, {"max_clicks": 2}, r"sessions\.max_clicks"),
        (["ab"] * 9 + ["yz"] * 5, {"recipe": "published", "test_seconds": 4500}, "training lacks"),
        (["ab"] * 9 + ["aa"], {}, "no test examples: none of their sessions moves"),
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
