"""Both stores keep one contract."""

import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mtaw import UserError
from mtaw.event_log import open_log
from mtaw.event_log.base import COLUMNS, PAGE_ROWS, LogUnavailable, pseudonym
from mtaw.serving.events import Event
from tests.servers import eventually


def events_in(log, after=0):
    return [Event(*row) for rows, _ in log.pages(after) for row in rows if row[0] is not None]


def numbered(count, session="s"):
    return [Event(str(number), session, time=number + 1) for number in range(count)]


def test_events_come_back_exactly_and_in_order_from_any_position(event_log):
    log = open_log(event_log)
    assert (events_in(log), log.before_latest(5), COLUMNS) == ([], 0, Event._fields)
    odd = Event("007", "'; DROP--\0\n", "Café 🛒", 4_070_908_800_000_001_000, "1e3", "=1+1")
    first = log.append([odd])
    log.append(events := numbered(2 * PAGE_ROWS))
    assert events_in(open_log(event_log)) == [odd, *events]
    assert events_in(log, first) == events
    for count in (1, PAGE_ROWS, PAGE_ROWS + 1, 2 * PAGE_ROWS + 1, 10**6):
        assert events_in(log, log.before_latest(count)) == [odd, *events][-count:]


def test_a_reader_misses_nothing_and_sees_no_half_batch_while_others_write(event_log):
    def write(name):
        log = open_log(event_log)
        for batch in range(20):
            log.append(numbered(7, f"{name}-{batch}"))

    log, seen, position = open_log(event_log), [], 0
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, name) for name in "abcd"]
        while len(seen) < 4 * 20 * 7 and not any(w.done() and w.exception() for w in writers):
            rows, position = log.read(position)
            assert len(rows) % 7 == 0
            seen += map(Event._make, rows)
    assert [writer.result() for writer in writers] == [None] * 4
    assert (seen, len(set(seen))) == (events_in(log), 4 * 20 * 7)


def test_retention_goes_by_arrival_and_a_reader_keeps_its_place(event_log):
    log = open_log(event_log)
    position = log.append([Event("dated 2099", "s", time=4_070_908_800 * 10**9)])
    time.sleep(0.01)
    between = time.time()
    time.sleep(0.01)
    log.append(dated_1970 := numbered(3))
    log.trim(between)
    assert events_in(log) == dated_1970
    log.trim(time.time() + 1)
    log.append(later := numbered(2))
    assert events_in(log) == events_in(log, position) == later


def test_an_erased_visitor_is_in_no_file_and_nobody_else_loses_an_event(
    event_log, tmp_path, request
):
    log, draw = open_log(event_log), random.Random(0)
    others = [
        Event(f"i{n}", f"s{draw.randrange(40)}", None, n, draw.choice([None, "bob", "ann"]))
        for n in range(1, 300)
    ]
    others.append(Event("i0", "shared-device", None, 9, "bob"))
    hers = [
        Event("secret-before-sign-in", "secret-visit", None, 1),
        Event("secret-item", "secret-visit", None, 2, "ann-secret"),
        Event("secret-too", "shared-device", None, 3, "ann-secret"),
    ]
    for event in draw.sample(others + hers, len(others + hers)):
        log.append([event])
    assert (log.erase("ann-secret"), log.erase("nobody")) == (3, 0)
    assert set(events_in(log)) == set(others)
    assert pseudonym("ann-secret") in [row[4] for rows, _ in log.pages() for row in rows]
    if "://" in event_log:
        client = request.getfixturevalue("store").client
        client.config_set("rdbcompression", "no")
        eventually(lambda: not client.info()["aof_rewrite_in_progress"])
        client.save()

    def stored():
        try:
            return b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        except FileNotFoundError:  # the store has just removed its old file
            return b"secret"

    eventually(lambda: b"secret" not in stored(), seconds=10)
    assert b"shared-device" in stored()


def test_a_file_of_another_kind_is_refused_and_left_as_it_was(tmp_path):
    with closing(sqlite3.connect(shop := tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE events (name)")
    (text := tmp_path / "log.csv").write_text("session,item\n" * 20)
    for path in (shop, text):
        before = path.read_bytes()
        with pytest.raises(LogUnavailable, match=path.name):
            open_log(str(path)).append(numbered(1))
        assert path.read_bytes() == before


def test_no_event_is_written_into_a_deleted_file(tmp_path):
    log = open_log(location := str(tmp_path / "events.db"))
    position = log.append(numbered(3))
    for file in tmp_path.iterdir():
        file.unlink()
    log.append(later := numbered(1, "later"))
    assert events_in(open_log(location)) == events_in(log, position) == later


def test_no_error_shows_a_password_or_an_event(store):
    with pytest.raises(LogUnavailable, match="password") as wrong:
        open_log(store.url.replace(store.PASSWORD, "hunter2")).read(0)
    store.client.config_set("maxmemory", 1)
    with pytest.raises(LogUnavailable, match="maxmemory") as full:
        open_log(store.url).append(numbered(1, "hunter2"))
    with pytest.raises(UserError, match="redis://") as other:
        open_log("postgres://me:hunter2@127.0.0.1/shop")
    with pytest.raises(UserError, match="Percent-encode") as malformed:
        open_log("redis://:hunter2/x@127.0.0.1")
    for error in (wrong, full, other, malformed):
        assert "hunter2" not in str(error.value)
        assert store.PASSWORD not in str(error.value)
