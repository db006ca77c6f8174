"""A log's sessions one by one, in bounded memory, for recommending."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from mtaw.data.engines import engine
from mtaw.data.preparation.sessions import is_published, order_of
from mtaw.data.table import Table


class OpenSession(NamedTuple):
    session: str | None  # the log's own ids
    visitor: str | None
    last_click: int | None  # microseconds since 1970
    items: list[str]  # oldest first
    types: list[str | None]
    history: list[str]  # its visitor's earlier clicks in this log, oldest first


def open_sessions(
    events: Table, clicks: Table, items: Table, history_clicks: int = 0
) -> Iterator[OpenSession]:
    """Yield the sessions in the order in which they first appear in the log."""
    if is_published(clicks):
        labels = "CAST(session AS TEXT) AS id, NULL AS visitor, NULL AS microseconds, NULL AS event"
    else:
        labels = "session AS id, visitor, time // 1000 AS microseconds, event"
    labelled = Table(
        f"""SELECT * FROM {clicks} JOIN (SELECT row, {labels} FROM {events}) USING (row)
            JOIN {items} USING (item_key)"""
    )
    columns = f"session, id, visitor, microseconds, event, item, {order_of(clicks)}"
    query = f"SELECT {columns}, 0 AS back FROM {labelled}"
    if history_clicks and not is_published(clicks):
        query += f" UNION ALL BY NAME {_histories(labelled, history_clicks)}"
    rows = engine.streamed(
        f"""SELECT session, back, id, visitor, microseconds, event, item FROM ({query})
            ORDER BY session, back DESC, {order_of(clicks)}"""
    )
    for _, of_session in groupby(rows, itemgetter(0)):
        _, back, ids, visitors, times, types, clicked = map(list, zip(*of_session, strict=True))
        own = back.index(0)
        yield OpenSession(
            ids[-1], visitors[-1], times[-1], clicked[own:], types[own:], clicked[:own]
        )


def _histories(clicks: Table, count: int) -> str:
    """For each session, the `item` that its visitor clicked `back` steps before it began."""
    numbered = Table(
        f"""SELECT session, visitor, item,
                   row_number() OVER (PARTITION BY visitor ORDER BY time, row) AS number
            FROM {clicks} WHERE visitor IS NOT NULL"""
    )
    wanted = Table(
        f"""SELECT *, unnest(range(greatest(start - {count}, 1), start)) AS number FROM (
                SELECT session, visitor, min(number) AS start FROM {numbered}
                GROUP BY session, visitor
                QUALIFY visitor = max(visitor) OVER (PARTITION BY session))"""
    )
    return f"""SELECT wanted.session, item, start - number AS back
               FROM {wanted} AS wanted JOIN {numbered} USING (visitor, number)"""


def count_sessions(clicks: Table) -> int:
    return len(Table(f"SELECT DISTINCT session FROM {clicks}"))
