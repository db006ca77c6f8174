"""Read a server's event log, through a Parquet snapshot of it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from mtaw.credentials import without_credentials
from mtaw.data.account import Account
from mtaw.data.config import DataConfig, event_type_names
from mtaw.data.engines.engine import scratch_path
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.parquet import batches
from mtaw.data.reading.rows import Rows
from mtaw.data.table import Table
from mtaw.data.units import DAY
from mtaw.event_log import open_log
from mtaw.event_log.base import COLUMNS, EventLog
from mtaw.files import digest

ROLES = {
    "item": "item",
    "time": "time",
    "session": "session",
    "visitor": "visitor",
    "event": "type",
}
SCHEMA = pa.schema(
    (name, pa.int64() if name in ("time", "arrival") else pa.string())
    for name in (*COLUMNS, "arrival")
)
MAX_DAILY_CLICKS, MAX_DAILY_CLICKS_ON_AN_ITEM = 200, 20  # of one session


def event_log_digest(location: str) -> str:
    """Rows are added at the end and expire at the start, and an erasure adds a tombstone."""
    log = open_log(location)
    return digest([log.read(0), log.before_latest(0)])


def take_snapshot(location: str) -> LogFile:
    """Of an event that was sent several times, it has the first."""
    folder, path = scratch_path(".parquet"), scratch_path(".parquet")
    folder.mkdir()
    _copy(open_log(location), folder / "part-0.parquet")
    copies = Table(
        f"""SELECT *, row_number() OVER (PARTITION BY session, id ORDER BY arrival) AS of_id FROM (
                SELECT *, row_number() OVER (PARTITION BY session, item, type, time
                                             ORDER BY arrival) AS of_content
                FROM {Table.from_scratch(folder)} WHERE item IS NOT NULL
            )"""
    )
    events = copies.where("of_content = 1 AND (id IS NULL OR of_id = 1)").materialize()
    events.local().order("arrival").select(*ROLES.values()).write_parquet(str(path))
    name = without_credentials(location) if "://" in location else Path(location).name
    return LogFile(
        LocalFileSystem(), str(path), name, path.stat().st_size, location, is_event_log=True
    )


def read_snapshot(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    """Its columns are fixed, whatever names an update inherits. Two of them can be turned off."""
    ignored = {role for role in ("visitor", "event") if getattr(config.columns, role) == ""}
    roles = {role: name for role, name in ROLES.items() if role not in ignored}
    clicks = event_type_names(config.event_types)
    for rows in batches(file):
        fields = {name: rows.fields[name] for name in ROLES.values()}
        fields["time"] = fields["time"].cast(pa.timestamp("ns"))
        if clicks:
            fields["type"] = fields["type"].fill_null(clicks[0])
        yield replace(rows, fields=pa.table(fields), roles=roles)


def without_floods(events: Table, account: Account) -> Table:
    """Nobody looks through a server's log before an update learns it, so bots are capped here."""
    day = f"session, floor(time / {DAY})"
    place = f"row_number() OVER (PARTITION BY {day} ORDER BY time, row)"
    on_item = f"row_number() OVER (PARTITION BY {day}, item ORDER BY time, row)"
    floods = Table(
        f"""SELECT row FROM (SELECT row, {place} AS place, {on_item} AS on_item FROM {events})
            WHERE place > {MAX_DAILY_CLICKS} OR on_item > {MAX_DAILY_CLICKS_ON_AN_ITEM}"""
    ).materialize()
    account.remove(
        f"a session's clicks beyond {MAX_DAILY_CLICKS} a day, or {MAX_DAILY_CLICKS_ON_AN_ITEM} a "
        "day on one item, as a bot's",
        floods,
    )
    return Table(f"SELECT * FROM {events} ANTI JOIN {floods} USING (row)")


def _copy(log: EventLog, path: Path) -> None:
    with pq.ParquetWriter(path, SCHEMA) as writer:
        count = 0
        for rows, _ in log.pages():
            arrivals = range(count, count := count + len(rows))
            writer.write_table(pa.table([*zip(*rows, strict=True), arrivals], schema=SCHEMA))
