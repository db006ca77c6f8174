"""Delimited text, as people really save it."""

import csv
import io

import numpy as np
import pytest

from mtaw.data.config import ColumnsConfig
from mtaw.data.reading import delimited
from mtaw.errors import UserError
from tests.helpers import (
    CLEAN,
    CLEAN_EVENTS,
    START,
    dropped,
    events_of,
    log_rows,
    read,
    write_log,
)

HEADER, *LINES = CLEAN.splitlines(keepends=True)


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
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\n\n,,\n \n,\n"),
        CLEAN.replace(HEADER, '"Session ID",ItemId,TIMESTAMP\n'),
        CLEAN.replace(HEADER, "session_id:token,item_id:token,timestamp:float\n"),
        CLEAN.replace(HEADER, HEADER.replace("\n", ",\n")),
        HEADER + "".join(LINES).replace("\n", ",\n"),
        CLEAN.rstrip(),
        'Export of 5" items,,\n\n' + CLEAN,
        "sep=;\nDate;2024-01-01\n" + CLEAN.replace(",", ";"),
        CLEAN + "3 rows exported\n",
        CLEAN + "\nTotal,,3\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(log, text):
    log.write_bytes(text.encode())
    assert events_of(log) == CLEAN_EVENTS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_needs_no_setting(log, encoding):
    log.write_bytes(CLEAN.encode(encoding))
    assert events_of(log) == CLEAN_EVENTS


def test_another_encoding_is_named_as_the_cause_and_can_be_set(log):
    log.write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(UserError, match=r"data\.encoding"):
        events_of(log)
    assert events_of(log, encoding="cp1252") == CLEAN_EVENTS


def test_a_wrong_byte_far_into_the_file_is_named_too(log):
    log.write_bytes(CLEAN.encode() + b"s,x,1700000000\n" * 200_000 + b"s,\xe9,1700000000\n")
    with pytest.raises(UserError, match=r"data\.encoding"):
        read(log)


def test_columns_can_be_mapped(log):
    log.write_text(CLEAN.replace(HEADER, "visit,Artikel,when\n"), "utf-8")
    with pytest.raises(UserError, match=r"'visit', 'Artikel', 'when'.*data\.columns\.item"):
        events_of(log)
    columns = ColumnsConfig(item="artikel", time="when", session="visit")
    assert events_of(log, columns=columns) == CLEAN_EVENTS


def test_a_mapped_column_never_falls_back_to_a_usual_name(log):
    log.write_text(CLEAN, "utf-8")
    with pytest.raises(UserError, match="item 'sku'"):
        events_of(log, columns=ColumnsConfig(item="sku"))


def test_a_log_without_a_header_needs_its_columns_names_and_loses_no_row(log):
    log.write_text("".join(LINES), "utf-8")
    with pytest.raises(UserError, match=r"data\.column_names"):
        events_of(log)
    assert events_of(log, column_names=["session", "item", "time"]) == CLEAN_EVENTS
    log.write_text(CLEAN, "utf-8")
    assert events_of(log, column_names=["time", "item", "session"]) == CLEAN_EVENTS


def test_event_types_can_be_selected(log):
    rows = [("s", "a", START, "View"), ("s", "b", START, "cart"), *[("s", "", START, "search")] * 9]
    write_log(log, rows, header="session,item,time,event")
    assert [item for _, item, _ in events_of(log)] == ["a", "b"]
    assert [item for _, item, _ in events_of(log, event_types="view")] == ["a"]
    with pytest.raises(UserError, match=r"no event 'click', only \['cart', 'search', 'view'\]"):
        events_of(log, event_types=["view", "click"])


@pytest.mark.parametrize("seed", range(6))
def test_every_row_is_accounted_for_at_its_own_line(log, seed, monkeypatch):
    monkeypatch.setattr(delimited, "CHARACTERS_PER_BLOCK", 200)
    monkeypatch.setattr(delimited, "ROWS_PER_BATCH", 20)
    kinds = {
        "good": ["s", "x", START, 'a "note", with marks'],
        "tall": ["s", "x", START, "three\r\nlines\nhigh"],
        "empty": [],
        "lines that do not fit the format": ["s", "x"],
        "rows with no item": ["s", "", START, ""],
        "rows with an unreadable time (data.time_format)": ["s", "x", "soon", ""],
        "rows with an id that a spreadsheet has rounded": ["s", "2.10381E+18", START, ""],
        "rows with no session and no visitor": ["", "x", START, ""],
    }
    text, lines = io.StringIO(), {kind: [] for kind in kinds}
    text.write("A title\nsession,item,time,note\n")
    for kind in np.random.default_rng(seed).choice(
        list(kinds), 400, p=[0.6, 0.1, 0.1, *[0.04] * 5]
    ):
        lines[kind].append(text.getvalue().count("\n") + 1)
        csv.writer(text).writerow(kinds[kind])
    log.write_bytes(text.getvalue().encode())

    events, account = read(log, max_unreadable_share=0.25)
    kept = [line for (line,) in events.local().order("row").select("line").fetchall()]
    assert kept == sorted(lines["good"] + lines["tall"])
    assert (account.left, len(account.removals)) == (len(kept), 5)
    for removal in account.removals:
        assert removal.rows == len(lines[removal.reason])
        cited = [example.split(":")[0] for example in removal.examples]
        assert cited == [f"{log.name}, line {line}" for line in lines[removal.reason][:3]]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("session,item,time", "s1,SKU-01,1700000001"),
        ("session,item,time", "s1,SKU-01,2023-11-14 22:13:21"),
        ("time,session,item", "1700000001,s1,SKU-01"),
    ],
)
def test_a_last_line_cut_anywhere_is_dropped_and_reported(log, header, row):
    for length in range(1, len(row)):
        log.write_text(f"{header}\n" + f"{row}\n" * 3 + row[:length])
        events, account = read(log)
        assert (len(events), sum(dropped(account).values())) == (3, 1)
        assert "line 5" in account.removals[0].examples[0]


def test_a_last_line_that_may_be_cut_does_not_pass_silently(log):
    log.write_text("time,session,item\n1,s,a\n2,s,bbb\n3,s,cc")
    events, account = read(log)
    assert len(events) == 3
    assert "ends without a line end" in account.notes[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("session,item,time", "no rows"),
        ("Title\n" + CLEAN + "a,b\n" * 3, r"(?s)3 of the 6 rows.*do not fit.*line 6: 'a,b'"),
        (CLEAN + "a,b,soon\n" * 3, r"(?s)data\.time_format.*line 5: .*timestamp=soon"),
        (CLEAN + "a;b;1\n" * 20_000, "Most lines .* line 5"),
        ("session,item,item,time\na,b,c,1\n", "several columns named 'item'"),
        (CLEAN.replace(",", "~"), r"data\.separator"),
    ],
    ids=range(7),
)
def test_a_bad_log_is_refused_with_its_cause(log, text, cause):
    log.write_text(text, "utf-8")
    with pytest.raises(UserError, match=cause):
        events_of(log)


@pytest.mark.parametrize(("bad", "is_refused"), [(10, False), (11, True)])
def test_one_row_in_a_hundred_may_be_unreadable(log, bad, is_refused):
    write_log(log, log_rows(["a"] * (1000 - bad)) + [("s", "x", "soon")] * bad)
    if is_refused:
        with pytest.raises(UserError, match="more than the 1% allowed"):
            read(log)
    else:
        assert len(read(log)[0]) == 990


def test_a_field_of_several_lines_is_told_from_two_stray_quotes(log):
    log.write_text('title,session,item,time\n"Red\nlight, dry, warm, soft, cheap",s,x,1\n')
    assert len(events_of(log)) == 1
    log.write_text('title,session,item,time\n"5 inch,s,x,1\n7",s,y,2\n')
    with pytest.raises(UserError, match="quotation mark in line 2"):
        events_of(log)


@pytest.mark.parametrize("column", [1, 3])
@pytest.mark.parametrize(("count", "later"), [(500, "b"), (500, '7"'), (100_000, "b")])
def test_a_stray_quote_swallows_no_rows_in_silence(log, column, count, later):
    rows = [[*row, "title"] for row in log_rows(["ab"] * count)]
    rows[10][column], rows[99][column] = '"5 inch', later
    write_log(log, rows, header="session,item,time,title")
    with pytest.raises(UserError, match=r"quotation mark (in|near) line 12 "):
        events_of(log)
