from datetime import UTC, datetime, timedelta, timezone

import pytest

from mtaw.errors import UserError
from tests.helpers import (
    START,
    events_of,
    sessions_of,
    write_log,
)

MOMENTS = [datetime(2024, 3, day, 14, 5, 6, tzinfo=UTC) for day in (2, 13, 5)]
SPELLINGS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %H:%M:%S"),
    *("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%y %H:%M:%S", "%d-%b-%Y %H:%M:%S"),
    *('"%B %d, %Y %H:%M:%S"', "%Y%m%d%H%M%S", '"%a, %d %b %Y %H:%M:%S GMT"'),
    *("%Y-%m-%d %I:%M:%S %p", '"%Y-%m-%d %H:%M:%S,000"', "%Y.%m.%d %H:%M:%S"),
]
WITH_ZONES = ["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S %z", "%d/%b/%Y:%H:%M:%S %z"]
ZONES = [timezone(timedelta(hours=hours)) for hours in (-5, 5.5)]


def times_of(log, texts, **settings):
    write_log(log, [("u", "x", text) for text in texts], header="user_id,item_id,time")
    return [moment.replace(tzinfo=UTC) for _, _, moment in events_of(log, **settings)]


@pytest.mark.parametrize(
    "spell",
    [
        *(lambda moment, form=form: moment.strftime(form) for form in SPELLINGS),
        *(lambda m, f=f, z=z: m.astimezone(z).strftime(f) for f in WITH_ZONES for z in ZONES),
        *(lambda moment, power=power: int(moment.timestamp()) * 1000**power for power in range(4)),
        lambda moment: f"{moment.timestamp():.3f}",
        lambda moment: f"{moment.timestamp():.9e}",
        lambda moment: f"{1000 * moment.timestamp():.1f}",
        lambda moment: moment.astimezone(ZONES[0]).isoformat(),
    ],
)
@pytest.mark.parametrize("footer", [[], ["total"]])
def test_the_usual_spellings_of_a_time_agree(log, spell, footer):
    assert times_of(log, [*map(spell, MOMENTS), *footer]) == MOMENTS


def test_one_rows_spelling_or_zone_does_not_reach_the_next(log):
    texts = ["2024-03-13T16:05:06+02:00", "2024-03-13 14:05:06", "13/03/2024 09:05:06 -0500"]
    texts += ["13/03/2024 14:05:06", "1710338706", "1710338706000", "2024-03-13 15:05:06 CET"]
    assert times_of(log, texts * 2) == [MOMENTS[1]] * 14


@pytest.mark.parametrize(
    "form",
    [
        *("170000000{}", "1700000000.00{}", "170000000000{}", "170000000000000{}"),
        *("170000000000000000{}", "1700000000.00000000{}", "2024-01-01T00:00:00.00000000{}Z"),
        "2024-01-01 00:00:00.00000000{} UTC",
    ],
)
def test_the_last_digit_decides_the_order(log, form):
    write_log(log, [("s", digit, form.format(digit)) for digit in "312"])
    assert sessions_of(log) == [["1", "2", "3"]]


@pytest.mark.parametrize("placeholder", ["9999-12-31 23:59:59", "0001-01-01 00:00:00", "9" * 19])
def test_a_time_beyond_64_bits_does_not_wrap_round(log, placeholder):
    assert times_of(log, ["2024-03-02 14:05:06", placeholder]) == MOMENTS[:1]


def test_a_date_column_completes_a_clock_column(log):
    rows = [("s", "x", f"{moment:%d.%m.%Y}", f"{moment:%H:%M:%S}") for moment in MOMENTS]
    write_log(log, rows, header="Session,Item,Date,Time")
    assert [moment.replace(tzinfo=UTC) for _, _, moment in events_of(log)] == MOMENTS


@pytest.mark.parametrize(
    ("texts", "time_format", "first"),
    [
        (["01/02/2024", "03/02/2024"], "%d/%m/%Y", datetime(2024, 2, 1)),
        (["45356.5", "45357.25"], "spreadsheet_days", datetime(2024, 3, 5, 12)),
        (["111", "1111"], "%m%d", datetime(2000, 1, 11)),
        (["1231", "0101"], "%m%d", datetime(2000, 12, 31)),
    ],
)
def test_ambiguous_times_are_refused_until_the_format_is_given(log, texts, time_format, first):
    with pytest.raises(UserError, match=r"data\.time_format"):
        times_of(log, texts)
    assert times_of(log, texts, time_format=time_format)[0] == first.replace(tzinfo=UTC)


def test_any_file_of_a_log_can_settle_day_against_month_for_all(tmp_path):
    write_log(tmp_path / "a.csv", [("s", "x", "01/02/2024")])
    write_log(tmp_path / "b.csv", [("s", "x", "01/13/2024")])
    assert events_of(tmp_path)[0][2] == datetime(2024, 1, 2)
    write_log(tmp_path / "c.csv", [("s", "x", "13/01/2024")])
    with pytest.raises(UserError, match=r"day first \(c.csv, line 2.*month first \(b.csv, line 2"):
        events_of(tmp_path)


def test_a_bad_time_format_is_named(log):
    with pytest.raises(UserError, match=r"data\.time_format: .*%Q"):
        times_of(log, [START], time_format="%Q")


def test_the_machines_time_zone_changes_nothing(project, log, monkeypatch):
    # 02:30 never happened in New York on that day.
    write_log(log, [("s", "x", "2024-03-10 02:30:00"), ("s", "x", "10 Mar 2024 02:30")])
    monkeypatch.setenv("TZ", "America/New_York")
    project.command("run", "--pipeline", "ingestion", "--params", f"data.path:{log}")
    monkeypatch.undo()
    times = project.catalog().load("events").local().select("time").fetchall()
    assert times == [(datetime(2024, 3, 10, 2, 30, tzinfo=UTC).timestamp() * 10**9,)] * 2
