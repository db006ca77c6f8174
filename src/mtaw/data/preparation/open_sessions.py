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


def open_sessions(events: Table, clicks: Table, items: Table) -> Iterator[OpenSession]:
    """Yield the sessions in the order in which they first appear in the log."""
    if is_published(clicks):
        labels = "SELECT row, CAST(session AS TEXT) AS id, NULL AS visitor, NULL AS microseconds"
    else:
        labels = "SELECT row, session AS id, visitor, time // 1000 AS microseconds"
    rows = engine.streamed(
        f"""SELECT session, id, visitor, microseconds, item
            FROM {clicks} JOIN ({labels} FROM {events}) USING (row) JOIN {items} USING (item_key)
            ORDER BY session, {order_of(clicks)}"""
    )
    for _, of_session in groupby(rows, itemgetter(0)):
        _, ids, visitors, times, clicked = zip(*of_session, strict=True)
        yield OpenSession(ids[-1], visitors[-1], times[-1], list(clicked))


def count_sessions(clicks: Table) -> int:
    return len(Table(f"SELECT DISTINCT session FROM {clicks}"))
