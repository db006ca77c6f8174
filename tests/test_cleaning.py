"""Stray times and duplicates."""

import pytest

from mtaw.data.account import explain
from mtaw.data.preparation.cleaning import main_period
from mtaw.errors import UserError
from tests.helpers import (
    START,
    dropped,
    log_rows,
    random_sessions,
    read,
    sessions_in,
    sessions_of,
    split_of,
    write_log,
)

ROWS = log_rows(random_sessions(0, count=100, items=30), seconds_apart=70)


@pytest.mark.parametrize("settings", [{}, {"recipe": "published", "test_seconds": 600}])
def test_stray_times_neither_move_the_split_nor_pass_silently(log, settings):
    clean = split_of(write_log(log, ROWS), **settings)
    strays = [("s3", 1, 0), ("s4", 1, "2099-01-01"), ("s5", 1, START + 90 * 86_400)]
    assert split_of(write_log(log, strays + ROWS), **settings) == clean

    events, reading = read(log)
    account = explain(events, reading.as_json(), sessions_in(events)[1].as_json())
    assert (account["read"], account["kept"]) == (len(ROWS) + 3, len(ROWS))
    step = account["dropped"][0]
    assert (step["rows"], step["reason"][:11]) == (3, "stray times")
    assert (
        step["examples"][0] == "log.csv, line 2: item '1' at 1970-01-01 00:00:00 UTC, session 's3'"
    )


@pytest.mark.parametrize(
    "counts",
    [
        {0: 1000, 365: 30},  # two sales, a year apart
        {0: 1, 200: 1} | dict.fromkeys(range(400, 4000), 9),  # a slow start
        {0: 1000, 20: 1},
    ],
)
def test_a_pause_in_a_log_makes_no_strays(counts):
    assert main_period(counts) == (min(counts), max(counts))


def test_many_far_times_are_refused_until_the_user_vouches_for_them(log):
    write_log(log, ROWS + [("old", n, 1_000_000_000 + n) for n in range(200)])
    with pytest.raises(UserError, match=r"200 of .* 2001-09-09.*sessions\.stray_times"):
        sessions_of(log)
    assert len(sessions_of(log, stray_times="keep")) == 101


@pytest.mark.parametrize(
    ("time", "settings", "items"),
    [
        ("2024-01-01 10:00:07", {}, "aba"),
        ("2024-01-01 10:00:07", {"recipe": "published"}, "abaa"),
        ("2024-01-01 10:00:07", {"duplicates": "keep"}, "abaa"),
        ("2024-01-01 10:05", {}, "abaa"),
        ("2024-01-01", {}, "abaa"),
        ("2024-01-01", {"duplicates": "drop"}, "aba"),
    ],
)
def test_exact_duplicates_are_counted_and_go_only_where_times_are_fine(log, time, settings, items):
    rows = [("s", item, time, page) for item, page in ["a1", "b1", "a1", "a2"]]
    write_log(log, rows, header="session,item,time,page")
    sessions, account = sessions_in(read(log)[0], **settings)
    assert sessions == [list(items)]
    if items == "aba":
        assert list(dropped(account).values()) == [1]
    else:
        assert account.notes[0].startswith("1 exact duplicate")


def test_files_that_overlap_count_each_click_once(tmp_path):
    whole = sessions_of(write_log(tmp_path / "a.csv", ROWS))
    write_log(tmp_path / "b.csv", [row[::-1] for row in ROWS[-50:]], header="time,item,session")
    assert sessions_of(tmp_path) == whole
