"""Inputs that would take all memory or all time, and secrets that must stay out of sight."""

import io
import json
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from mtaw.credentials import scrubbed, without_credentials
from mtaw.data.config import DataConfig
from mtaw.data.reading.formats import reader_for
from mtaw.data.reading.locations import find_logs
from mtaw.data.reading.rows import BYTES_PER_BATCH
from mtaw.errors import UserError
from tests.helpers import (
    CLEAN,
    CLEAN_EVENTS,
    START,
    dropped,
    events_of,
    read,
    write_log,
)

LONG_ROWS = pd.DataFrame({"session": 1, "item": range(400), "time": START, "note": "x" * 200_000})


@pytest.mark.parametrize(
    "content",
    [
        lambda: LONG_ROWS.to_csv(index=False).encode(),
        lambda: LONG_ROWS.to_json(orient="records", lines=True).encode(),
        lambda: LONG_ROWS.to_json(orient="records").encode(),
        LONG_ROWS.to_parquet,
    ],
)
def test_a_batch_of_long_rows_is_bounded_by_its_bytes(tmp_path, content):
    (tmp_path / "log.zst").write_bytes(pa.compress(content(), "zstd", asbytes=True))
    ((file,), _, _) = find_logs(str(tmp_path), None)
    sizes = [rows.fields.nbytes for rows in reader_for(file)(file, DataConfig())]
    assert max(sizes) < 1.2 * BYTES_PER_BATCH < sum(sizes) / 3


@pytest.mark.parametrize("form", ["{}\n", "[{}]"])
def test_a_huge_json_object_is_refused(log, form):
    log.write_text(form.format(json.dumps({"session": 1, "note": "x" * 3 * BYTES_PER_BATCH})))
    with pytest.raises(UserError, match="over 16,777,216 characters"):
        read(log)


def test_deeply_nested_json_is_refused(log):
    event = json.dumps({"session": 1, "item": 1, "time": START})
    log.write_text(f'{event}\n{{"a": {"[" * 200_000}{"]" * 200_000}}}\n')
    with pytest.raises(UserError, match="nested too deeply"):
        read(log)


def test_an_endless_id_is_an_unreadable_row(log):
    write_log(log, [("s", "a", START), ("s", "x" * 1001, START)])
    assert dropped(read(log)[1]) == {"rows with an id of over 1,000 characters": 1}


def test_a_workbook_with_a_row_numbered_two_billion_is_refused(tmp_path):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["session", "item", "time"], [1, 1, START], [1, 2, START]):
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as plain, zipfile.ZipFile(tmp_path / "log.xlsx", "w") as changed:
        for name in plain.namelist():
            changed.writestr(name, plain.read(name).replace(b'<row r="3"', b'<row r="2000000000"'))
    with pytest.raises(UserError, match="a row beyond 1,048,576"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("https://shop.example/log.csv?SECRET", "https://shop.example/log.csv"),
        ("https://me:SECRET@shop.example/log.csv#SECRET", "https://shop.example/log.csv"),
        ("s3://KEY1:SECRET/SECRET+@bucket/log.csv", "s3://bucket/log.csv"),
        (
            "zip://a.csv::https://SECRET@shop.example/a.zip",
            "zip://a.csv::https://shop.example/a.zip",
        ),
        ("logs/day-?@home.csv", "logs/day-?@home.csv"),
    ],
)
def test_a_location_is_shown_without_its_secrets(location, shown):
    assert without_credentials(location) == shown
    assert "SECRET" not in scrubbed(f"{location.partition('://')[2]}: denied", location)


@pytest.fixture
def web(tmp_path, monkeypatch):
    """A server that, like many, cannot send a part of a file."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "served").mkdir()
    (folder / "log.csv").write_text(CLEAN, "utf-8")
    pd.read_csv(folder / "log.csv", dtype=str, na_filter=False).to_parquet(folder / "log.parquet")
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with HTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:SECRET@127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_a_log_is_read_over_http(web, name):
    assert events_of(f"{web}/{name}?token=SECRET") == CLEAN_EVENTS


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("data.path:{}/log.csv?SECRET", "Read 3 rows from log.csv"),
        ("data.path:{}/missing.csv?token=SECRET", "404"),
        ("data.download.url:{},data.download.sha256.test:00", "Could not download"),
        ("data.download.url:{}", "data.download.sha256"),
        ("data.path:s3://KEY1:SECRET/SECRET@bucket/log.csv", "s3fs"),
    ],
)
def test_no_secret_reaches_the_console_or_a_file(project, web, settings, message):
    result = project.command("run", "--pipeline", "ingestion", "--params", settings.format(web))
    assert message in result.stderr
    assert "SECRET" not in result.stdout + result.stderr
    files = filter(lambda file: file.is_file(), project.folder.rglob("*"))
    assert [file for file in files if b"SECRET" in file.read_bytes()] == []
