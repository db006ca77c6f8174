"""The same log in every format, and from every kind of place."""

import gzip
import io
import json
import zipfile
from datetime import datetime

import fsspec
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from mtaw.errors import UserError
from tests.helpers import (
    CLEAN,
    CLEAN_EVENTS,
    START,
    TINY,
    dropped,
    events_of,
    log_rows,
    random_sessions,
    read,
    write_log,
)

IDS = ["0", "007", "7", "NA", "1.10", "SKU-1", "12345678901234567890", "'; DROP TABLE x"]


def zipped(**members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return archive.getvalue()


def workbook(*sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def as_csv(frame):
    return frame.to_csv(index=False).encode()


def as_json_lines(frame):
    return frame.to_json(orient="records", lines=True).encode()


FORMATS = {
    "log.csv": as_csv,
    "LOG.CSV.GZ": lambda frame: gzip.compress(as_csv(frame)),
    "log.tsv.zst": lambda frame: pa.compress(frame.to_csv(sep="\t").encode(), "zstd", asbytes=True),
    "log.zip": lambda frame: zipped(**{"a/log.csv": as_csv(frame), "__MACOSX/._log": b"\0"}),
    "log.parquet": pd.DataFrame.to_parquet,
    "parquet.zip": lambda frame: zipped(part=frame.to_parquet()),
    "log.jsonl": as_json_lines,
    "log.json.gz": lambda frame: gzip.compress(as_json_lines(frame)),
    "array.json": lambda frame: frame.to_json(orient="records", indent=2).encode(),
    "log.xlsx": lambda frame: workbook([["Export"], [], list(frame), *frame.to_numpy().tolist()]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_events_and_keeps_ids_as_text(tmp_path, name):
    frame = pd.DataFrame(log_rows([IDS, IDS[::-1]]), columns=["Session", "ITEM_ID", "timestamp"])
    (tmp_path / name).write_bytes(FORMATS[name](frame))
    expected = [(s, item, pd.Timestamp(time, unit="s")) for s, item, time in frame.to_numpy()]
    assert events_of(tmp_path / name) == expected


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("log.csv", "log.jsonl")])
def test_half_a_file_is_refused_by_name(tmp_path, name):
    frame = pd.DataFrame(log_rows([IDS] * 500), columns=["session", "item", "time"])
    content = FORMATS[name](frame)
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(UserError, match=name):
        read(tmp_path / name)


def test_ids_reach_the_predictions_unchanged(project, tmp_path):
    sessions = [[IDS[index] for index in s] for s in random_sessions(0, 100, len(IDS))]
    catalog = project.run(TINY, f"data.path:{write_log(tmp_path / 'log.csv', log_rows(sessions))}")
    predictions = pd.read_parquet(catalog["test_predictions"].filepath)
    assert set(predictions.target) == set(predictions["items"].explode()) == set(IDS)


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime([START], unit="s"),
        pd.to_datetime([START], unit="s", utc=True).tz_convert("Asia/Tokyo").as_unit("ns"),
        [float(START)],
    ],
)
def test_parquets_own_types_are_read(tmp_path, times):
    frame = pd.DataFrame({"session": pd.Categorical(["s"]), "item": [1e10], "time": times})
    frame.to_parquet(tmp_path / "log.parquet")
    assert events_of(tmp_path) == [("s", "10000000000", datetime(2023, 11, 14, 22, 13, 20))]


@pytest.mark.parametrize("item", [1.5, 2.0**60])
def test_a_float_that_is_no_exact_id_is_refused(tmp_path, item):
    pd.DataFrame({"session": ["s"], "item": [item], "time": [START]}).to_parquet(tmp_path / "log")
    with pytest.raises(UserError, match="no exact item"):
        read(tmp_path)


def test_json_may_mix_types_nest_events_and_be_cut_off(tmp_path):
    events = [{"item": {"id": item}, "ts": START} for item in (7, "007", int(IDS[-2]))]
    lines = [json.dumps({"session": 0, "events": events}), "", '{"session": 1, "events": [{"it']
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    assert [event[:2] for event in events_of(tmp_path)] == [("0", i) for i in ("7", "007", IDS[-2])]
    assert dropped(read(tmp_path)[1]) == {"a cut-off last line": 1}


def test_a_json_line_with_an_empty_list_is_accounted_for(tmp_path):
    view = {"session": 1, "ts": START, "type": "view", "items": [{"item_id": 7}]}
    (tmp_path / "log.jsonl").write_text(f"{json.dumps(view)}\n{json.dumps(view | {'items': []})}\n")
    events, account = read(tmp_path)
    assert (len(events), dropped(account)) == (1, {"events with no item": 1})


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[1, 2]", "neither JSON Lines nor"), ('[{"item": 1}, {"it', "not whole JSON")],
)
def test_json_that_holds_no_events_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "log.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        read(tmp_path)


def test_a_json_key_that_first_appears_late_is_read(log, monkeypatch):
    monkeypatch.setattr("mtaw.data.reading.json_records.CHARACTERS_PER_BLOCK", 100)
    page = {"user": "u", "ts": START, "type": "page"}
    log.write_text(f"{json.dumps(page)}\n\n" * 9 + json.dumps(page | {"sku": 7}))
    assert read(log)[0].local().select("item, line").fetchall() == [("7", 19)]


def test_a_workbooks_cells_are_read_as_shown_from_every_sheet_with_a_log(tmp_path):
    header, moment = ["Session", "Item", "Time"], datetime(2024, 2, 1, 10, 0, 1)
    sheets = [["Notes"]], [header, [1, 7.0, moment]], [header, [1, 1.5e19, moment], [2, 8, START]]
    (tmp_path / "log.xlsx").write_bytes(workbook(*sheets))
    assert events_of(tmp_path) == [("1", "7", moment), ("2", "8", pd.Timestamp(START, unit="s"))]
    assert dropped(read(tmp_path)[1]) == {"rows with an id that a spreadsheet has rounded": 1}


@pytest.mark.parametrize("pattern", ["", "/**/day-*", "/*"])
def test_files_are_read_in_the_order_of_their_names_whatever_their_form(tmp_path, pattern):
    (tmp_path / "later").mkdir()
    write_log(tmp_path / "day-9.csv", [("a", "007", START + 3)])
    write_log(tmp_path / "day-10.csv", [(START + 1, "Café", "a")], header="time,sku,session")
    write_log(tmp_path / "day-11.csv", [])
    write_log(tmp_path / ".linked", [("b", "NA", "2023-11-14T22:13:22Z")])
    (tmp_path / "later" / "day-1.csv").symlink_to(tmp_path / ".linked")
    for name in ("_SUCCESS", "README.md"):
        (tmp_path / name).write_text("not a log")
    assert events_of(f"{tmp_path}{pattern}") == CLEAN_EVENTS


def test_a_file_of_another_kind_in_the_folder_is_named(tmp_path):
    (tmp_path / "clicks.csv").write_text(CLEAN, "utf-8")
    (tmp_path / "products.csv").write_text("item_id,price\n1,2\n")
    with pytest.raises(UserError, match=r"products\.csv has no column for: time"):
        read(tmp_path)


@pytest.mark.parametrize("path", ["memory://logs", "memory://logs/*.gz", "memory://logs/a.csv.gz"])
def test_a_log_is_read_through_fsspec(path):
    fsspec.filesystem("memory").pipe("/logs/a.csv.gz", gzip.compress(CLEAN.encode()))
    assert events_of(path) == CLEAN_EVENTS


def test_a_password_in_the_path_is_written_nowhere(project):
    path = "memory://me:secret@shop/log.csv"
    with fsspec.open(path, "w") as log:
        rows = log_rows(random_sessions(0, 100, items=20))
        pd.DataFrame(rows, columns=["session", "item", "time"]).to_csv(log)
    assert project.run(TINY, f"data.path:{path}").load("row_account")["read"] == len(rows)
    files = filter(lambda file: file.is_file(), (project.folder / "data").rglob("*"))
    assert [file for file in files if b"me:secret" in file.read_bytes()] == []


def test_an_unknown_protocol_is_named():
    with pytest.raises(UserError, match="nope"):
        read("nope://bucket/log.csv")
