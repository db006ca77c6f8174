"""A seeded shop log of any size, as CSV: in time order, with its sessions interleaved.

A day has a million events. Sessions have 5 clicks on average, and the popularity of the 200,000
items follows Zipf's law. One row in a thousand is written twice.
"""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from mtaw.data.engines.engine import literal

EVENTS_PER_DAY = 1_000_000
EVENTS_PER_VISITOR = 20
ITEMS = 200_000
START = 1_700_000_000
BOT = -1  # its session and its visitor


def write_generated_log(path: Path, events: int, bot_clicks: int = 0) -> None:
    """The bot's clicks are among the `events`, and spread over the whole log."""
    schema = pa.schema(dict.fromkeys(["second", "session", "visitor", "item"], pa.int64()))
    days = pa.RecordBatchReader.from_batches(schema, _days(events, bot_clicks))
    select = """SELECT strftime(epoch_ms(1000 * second), '%Y-%m-%dT%H:%M:%SZ') AS event_time,
                       'view' AS event_type, 'SKU-' || item AS item_id, 'u' || visitor AS user_id,
                       printf('%016x', hash(session)) AS session_id FROM days"""
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.register("days", days)
        database.execute(f"COPY ({select}) TO {literal(str(path))} (FORMAT csv)")


def _days(events: int, bot_clicks: int) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng(0)
    for day, done in enumerate(range(0, events, EVENTS_PER_DAY)):
        count = min(EVENTS_PER_DAY, events - done)
        lengths = random.geometric(1 / 5, count)
        session = np.repeat(np.arange(count), lengths)[:count]
        elapsed = random.integers(1, 180, count).cumsum()
        elapsed -= elapsed[np.searchsorted(session, session)]
        second = random.integers(86_400, size=count)[session] + elapsed
        visitor = random.integers(events // EVENTS_PER_VISITOR, size=count)[session]
        session += done
        item = (ITEMS ** random.random(count)).astype(np.int64)
        columns = np.stack([START + day * 86_400 + second, session, visitor, item])
        columns[:, 1::1000] = columns[:, :-1:1000]

        of_bot = count * bot_clicks // events
        columns[0, :of_bot] = START + day * 86_400 + np.arange(of_bot) * 86_400 // max(1, of_bot)
        columns[1:3, :of_bot] = BOT
        columns = columns[:, np.argsort(columns[0], kind="stable")]
        yield pa.record_batch(list(columns), ["second", "session", "visitor", "item"])
