"""Group events into sessions.

The session table has a row for each click, in no order:

    session  a number: the `row` of one of its clicks
    place    orders a session's clicks; where it is equal, `row` does
    row, item, time   as in the event table

A published split arrives in this form, with `split` and `first_target` besides.
"""

from mtaw.data import engine
from mtaw.data.account import Account
from mtaw.data.cleaning import clean_events
from mtaw.data.config import SessionsConfig
from mtaw.data.table import Table
from mtaw.data.units import SECOND
from mtaw.errors import UserError


def is_published(clicks: Table) -> bool:
    """Whether the clicks came with their own split and targets, which nothing may change."""
    return "first_target" in clicks.columns


def extract_sessions(events: Table, config: SessionsConfig) -> tuple[Table, Account]:
    """Sessions by the log's session ids or by inactivity, and an account of rows left out."""
    account = Account(len(events))
    if is_published(events):
        return events, account
    engine.current().make_room(account.left)
    has_sequence = len(events.where("sequence IS NOT NULL")) > 0
    events = _keep_usable_rows(clean_events(events, config, account), config, account)
    if config.by == "gap":
        return _group_by_gap(events, config.gap_seconds), account
    # One sort key is faster than two. A double holds a time to the microsecond.
    by_id = _group_by_id(events, "coalesce(sequence, time / 1000)" if has_sequence else "time")
    by_gap = _group_by_gap(events.where("session IS NULL"), config.gap_seconds)
    return Table(f"{by_id} UNION ALL {by_gap}"), account


def _keep_usable_rows(events: Table, config: SessionsConfig, account: Account) -> Table:
    if config.by != "auto":
        key = "session" if config.by == "id" else "visitor"
        reason = f"rows with no {key} (sessions.by: {config.by})"
        events = account.keep(events, f"{key} IS NOT NULL", removes=reason)
    if config.max_id is not None:
        (text_id,) = Table(
            f"SELECT min(session) FROM {events} WHERE TRY_CAST(session AS BIGINT) IS NULL"
        ).first_row()
        if text_id is not None:
            raise UserError(f"sessions.max_id needs session ids that are numbers, not {text_id!r}.")
        events = account.keep(
            events,
            f"TRY_CAST(session AS BIGINT) <= {config.max_id}",
            removes=f"sessions with ids over {config.max_id:,} (sessions.max_id)",
        )
    return events


def _group_by_id(events: Table, place: str) -> Table:
    numbers = Table(
        f"""SELECT session, min(row) AS first_row FROM {events}
            WHERE session IS NOT NULL GROUP BY session"""
    ).materialize()
    return Table(
        f"""SELECT first_row AS session, {place} AS place, row, item, time
            FROM {events} JOIN {numbers} USING (session)"""
    )


def _group_by_gap(events: Table, gap_seconds: float) -> Table:
    """A visitor's pause of more than `gap_seconds` starts a session.

    No such pause fits within a slot of that length, so only the slots are sorted, not the clicks.
    """
    gap = max(1, round(gap_seconds * SECOND))
    clicks = Table(f"SELECT *, time - (time % {gap} + {gap}) % {gap} AS slot FROM {events}")
    slots = Table(
        f"""SELECT visitor, slot, min(row) AS first_row, min(time) AS opens, max(time) AS closes
            FROM {clicks} GROUP BY visitor, slot"""
    ).materialize()
    in_order = "PARTITION BY visitor ORDER BY slot"
    starts = Table(
        f"""SELECT visitor, slot, first_row,
                   if(opens - {gap} <= lag(closes) OVER ({in_order}), NULL, slot) AS start
            FROM {slots}"""
    )
    numbers = Table(
        f"""SELECT visitor, slot,
                   max_by(first_row, start) OVER ({in_order} ROWS UNBOUNDED PRECEDING) AS number
            FROM {starts}"""
    ).materialize()
    return Table(
        f"""SELECT number AS session, time AS place, row, item, time
            FROM {clicks} JOIN {numbers} USING (visitor, slot)"""
    )
