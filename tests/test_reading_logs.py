from datetime import UTC, datetime, timedelta, timezone

import pytest

from mtaw.data.config import ColumnsConfig, DataConfig
from mtaw.data.log import read_log
from mtaw.errors import UserError
from tests.helpers import START, log_rows, write_log

CLEAN = "session_id,item_id,timestamp\na,007,1700000003\na,Café,1700000001\nb,NA,1700000002\n"
CLEAN_EVENTS = [
    ("a", "007", datetime(2023, 11, 14, 22, 13, 23)),
    ("a", "Café", datetime(2023, 11, 14, 22, 13, 21)),
    ("b", "NA", datetime(2023, 11, 14, 22, 13, 22)),
]


def events_of(path, **settings):
    events, _ = read_log(path, DataConfig(**settings))
    return events.order("row").select("session, item, time").fetchall()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "it's [a] log=1.csv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("session_id,item_id,timestamp", '"Session ID",ItemId,TIMESTAMP'),
        "\ufeff" + CLEAN,
        'Export of 5" items,,\n\n' + CLEAN,
        CLEAN + "3 rows exported\n",
        CLEAN + "Total,,3\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(log, text):
    log.write_bytes(text.encode())
    assert events_of(log) == CLEAN_EVENTS


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause_and_can_be_set(log, encoding):
    log.write_bytes(CLEAN.encode(encoding))
    with pytest.raises(UserError, match=r"data\.encoding"):
        events_of(log)
    assert events_of(log, encoding=encoding) == CLEAN_EVENTS


def test_ids_stay_text(log):
    ids = ["0", "007", "7", "NA", "null", "SKU-1", "12345678901234567890", "'; DROP TABLE x"]
    write_log(log, log_rows([ids]))
    assert [item for _, item, _ in events_of(log)] == ids


MOMENTS = [datetime(2024, 3, day, 14, 5, 6, tzinfo=UTC) for day in (2, 13, 5)]
SPELLINGS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %H:%M:%S"),
    *("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%y %H:%M:%S", "%d-%b-%Y %H:%M:%S"),
    *('"%B %d, %Y %H:%M:%S"', "%Y%m%d%H%M%S"),
]


@pytest.mark.parametrize(
    "spell",
    [
        *(lambda moment, form=form: moment.strftime(form) for form in SPELLINGS),
        *(lambda moment, power=power: int(moment.timestamp()) * 1000**power for power in range(4)),
        lambda moment: f"{moment.timestamp():.3f}",
        lambda moment: moment.astimezone(timezone(timedelta(hours=-5))).isoformat(),
    ],
)
def test_the_usual_spellings_of_a_time_agree(log, spell):
    write_log(log, [("s", "x", spell(moment)) for moment in MOMENTS])
    assert [time.replace(tzinfo=UTC) for _, _, time in events_of(log)] == MOMENTS


@pytest.mark.parametrize(
    ("times", "time_format", "first"),
    [
        (["01/02/2024", "03/02/2024"], "%d/%m/%Y", datetime(2024, 2, 1)),
        (["45356.5", "45357.25"], "spreadsheet_days", datetime(2024, 3, 5, 12)),
        (["0829", "1111"], "%m%d", datetime(1900, 8, 29)),
    ],
)
def test_ambiguous_times_are_refused_until_the_format_is_given(log, times, time_format, first):
    write_log(log, [("u", "x", time) for time in times], header="user_id,item_id,time")
    with pytest.raises(UserError, match=r"data\.time_format"):
        events_of(log)
    assert events_of(log, time_format=time_format)[0][2] == first


def test_columns_can_be_mapped(log):
    log.write_text(CLEAN.replace("session_id,item_id,timestamp", "visit,Artikel,when"), "utf-8")
    with pytest.raises(UserError, match=r"'visit', 'Artikel', 'when'.*data\.columns\.item"):
        events_of(log)
    columns = ColumnsConfig(item="artikel", time="when", session="visit")
    assert events_of(log, columns=columns) == CLEAN_EVENTS


def test_a_mapped_column_never_falls_back_to_a_usual_name(log):
    log.write_text(CLEAN, "utf-8")
    with pytest.raises(UserError, match="item 'sku'"):
        events_of(log, columns=ColumnsConfig(item="sku"))


def test_event_types_can_be_selected(log):
    rows = [("s", "a", START, "View"), ("s", "b", START, "cart")]
    write_log(log, rows, header="session,item,time,event")
    assert [item for _, item, _ in events_of(log, event_types="view")] == ["a"]
    with pytest.raises(UserError, match=r"no event 'click', only \['cart', 'view'\]"):
        events_of(log, event_types=["view", "click"])


def test_every_row_is_accounted_for(log):
    bad = [("s", "x", START, "extra"), ("s", "", START), ("s", "x", "soon"), ("", "x", START)]
    write_log(log, log_rows(["ab"] * 200) + bad)
    events, account = read_log(log, DataConfig())
    assert account.removed.tolist() == [1, 2, 1]
    assert len(events) == account.left.iloc[-1] == 400


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("session,item,time\n", "no rows"),
        ("Title\n" + CLEAN + "a,b\n" * 3, "line 6 has too few or too many fields"),
        (CLEAN + "a,b,soon\n" * 3, "data row 4 has the time 'soon'"),
        ("session,item,time\na,b,13/01/2024\na,b,01/13/2024\n", "also the month first"),
        ("session,item,item,time\na,b,c,1\n", "several columns named 'item'"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(log, text, cause):
    log.write_text(text, "utf-8")
    with pytest.raises(UserError, match=cause):
        events_of(log)


@pytest.mark.parametrize(("later_item", "place"), [("b", "line 12"), ('7"', "data row 11")])
def test_a_stray_quote_swallows_no_rows_in_silence(log, later_item, place):
    rows = log_rows(["ab"] * 500)
    rows[10], rows[99] = ("s5", '"5 inch', START), ("s49", later_item, START)
    write_log(log, rows)
    with pytest.raises(UserError, match=f"quotation mark in {place}"):
        events_of(log)
