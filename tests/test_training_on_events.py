"""Runs read a server's event log directly."""

from datetime import UTC, datetime

import pytest

from mtaw import UserError
from mtaw.data.config import DataConfig
from mtaw.data.reading.log import read_log
from mtaw.data.reading.source import source_digest
from mtaw.event_log import open_log
from mtaw.serving.events import Event
from tests.helpers import START, TINY, shop_rows, write_log
from tests.servers import Store

SECOND = 10**9


def as_events(rows):
    return [Event(item, session, time=time * SECOND) for session, item, time in rows]


def test_a_snapshot_has_each_event_once_and_none_that_was_erased(event_log):
    log, config, time = open_log(event_log), DataConfig(path=event_log), START * SECOND
    first = Event("007", "s", "view", time + 1000, "ann", "e1")
    others = [Event("b", "s", None, time), Event("007", "t", "cart", time, None, "e1")]
    changes = [
        lambda: log.append([first, *others]),
        lambda: log.append([first._replace(time=time + SECOND), *others]),  # sent again
        lambda: log.append([Event("a", "u", None, time, "bob")]),
        lambda: log.erase("bob"),
    ]
    digests = set()
    for change in changes:  # the log stays open, so SQLite has the rows in its WAL alone
        change()
        digests |= {source_digest(config), source_digest(config)}
    assert len(digests) == len(changes)
    events, account = read_log(event_log, config)
    rows = events.local().order("row").select("item, session, event, time, visitor").fetchall()
    assert rows == [event[:5] for event in (first, *others)]
    assert Store.PASSWORD not in str(account.as_json())


def test_a_bot_adds_few_clicks_a_day_and_the_rest_are_accounted_for(tmp_path):
    visitors = shop_rows(0, 50)
    repeater = [("repeater", "ab"[n % 2], START + n) for n in range(5000)]
    crawler = [("crawler", f"c{n}", START + n) for n in range(300)]
    rows = [*visitors, *repeater, *crawler, ("crawler", "c0", START + 86_400)]
    open_log(path := str(tmp_path / "events.db")).append(as_events(rows))
    events, account = read_log(path, DataConfig())
    sizes = events.local().df()["session"].value_counts()
    assert (sizes["repeater"], sizes["crawler"]) == (40, 201)
    assert sizes.sum() == account.left == len(visitors) + 241


def test_an_empty_or_failed_store_gives_a_plain_error(store):
    with pytest.raises(UserError, match="is empty"):
        read_log(store.url, DataConfig())
    store.kill()
    for read in (source_digest, lambda config: read_log(store.url, config)):
        with pytest.raises(UserError, match="cannot be used") as error:
            read(DataConfig(path=store.url))
        assert Store.PASSWORD not in str(error.value)


def test_a_plain_run_trains_on_the_file(project):
    open_log(path := str(project.folder / "events.db")).append(as_events(shop_rows(0, 300)))
    catalog = project.run(TINY, "model.name:mtaw", f"data.path:{path}")
    assert {*catalog.load("recommender").item_ids} == {f"i{number}" for number in range(60)}


def test_a_model_of_an_export_is_updated_from_the_stream(project, store):
    rows = [
        (session, item, f"{datetime.fromtimestamp(time, UTC):%H.%M.%S %d/%m/%Y}", "Seen", "de")
        for session, item, time in shop_rows(0, 300)
    ]
    export = write_log(project.folder / "export.csv", rows, "Besuch,Artikel,Zeit,Art,Land")
    columns = "session:Besuch", "item:Artikel", "time:Zeit", "event:Art", "site:Land"
    settings = *(f"data.columns.{it}" for it in columns), "data.time_format:%H.%M.%S %d/%m/%Y"
    project.run(TINY, "model.name:mtaw", f"data.path:{export}", "data.event_types:seen", *settings)

    night = [*shop_rows(1, 80, first=300), ("visit-379", "new", START + 380 * 300)]
    open_log(store.url).append(as_events(night))
    catalog = project.run(f"data.path:{store.url}", pipeline_names=["update"])
    assert "new" in catalog.load("recommender").item_ids
    versions = project.versions()
    project.run(f"data.path:{store.url}", pipeline_names=["update"])
    assert project.versions() == versions  # it found nothing new
    for file in filter(lambda path: path.is_file(), project.folder.rglob("*")):
        assert Store.PASSWORD.encode() not in file.read_bytes(), file
