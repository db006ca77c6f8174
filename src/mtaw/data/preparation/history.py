"""The events that a model folder keeps, so that an update can prepare old and new ones as one log.

A history has a row for each event:

    session, visitor             salted hashes of the log's ids, or NULL
    item, event, time, sequence  as in the event table
    log_start, log_row           the start time of the log it came from, and its row in that log

The last two break ties between equal times, regardless of the order in which the logs arrived.
"""

from itertools import accumulate

from mtaw.data.config import SessionsConfig
from mtaw.data.preparation.cleaning import FEW_EVENTS, events_by_day, main_period
from mtaw.data.table import Table
from mtaw.data.units import DAY, SECOND

COLUMNS = "session, visitor, item, event, time, sequence, log_start, log_row"
_OWNER = "coalesce(session, visitor)"


def as_history(events: Table, salt: str) -> Table:
    def hashed(column: str) -> str:
        return f"substr(md5('{salt}' || {column}), 1, 20) AS {column}"

    (start,) = Table(f"SELECT coalesce(min(time), 0) FROM {events}").first_row()
    return Table(
        f"""SELECT {hashed("session")}, {hashed("visitor")}, item, event, time, sequence,
                   CAST({start} AS BIGINT) AS log_start, row AS log_row FROM {events}"""
    )


def union(stored: Table, given: Table) -> Table:
    """Merge two histories. `is_new` marks events not in `stored`; `given_row` is a row of `given`.

    An event in both is kept once. A repeat within one log, as coarse times can cause, is kept.
    """
    identity = f"{_OWNER}, item, {_comparable_time(stored, given)}"

    def numbered(history: Table, given_row: str) -> str:
        copy = f"row_number() OVER (PARTITION BY {identity} ORDER BY log_start, log_row)"
        return f"SELECT {COLUMNS}, {copy} AS copy, {given_row} AS of_given FROM {history}"

    both = f"{numbered(stored, 'CAST(NULL AS BIGINT)')} UNION ALL {numbered(given, 'log_row')}"
    same = f"PARTITION BY {identity}, copy"
    return Table(
        f"""SELECT {COLUMNS}, is_new, given_row FROM (
                SELECT *, count(of_given) OVER ({same}) = count(*) OVER ({same}) AS is_new,
                       max(of_given) OVER ({same}) AS given_row,
                       row_number() OVER ({same} ORDER BY log_start, log_row, of_given) AS choice
                FROM ({both})
            ) WHERE choice = 1"""
    )


def as_events(history: Table) -> Table:
    """Add the `row` column that the event table has."""
    order = f"log_start, log_row, {_OWNER}, item, time"
    return Table(
        f"SELECT *, CAST(row_number() OVER (ORDER BY {order}) AS BIGINT) AS row FROM {history}"
    )


def window_of(history: Table, days: int, config: SessionsConfig) -> tuple[int, int]:
    """The start of the window of the latest `days` days, and the time at which strays begin.

    The window counts back from the day by which nearly all events have happened, so that one
    device with a wrong clock cannot push the history out of it.
    """
    counts = events_by_day(history)
    last = main_period(counts)[1] if config.stray_times == "drop" else max(counts)
    most = (1 - FEW_EVENTS) * sum(counts.values())
    today = next(
        day for day, n in zip(counts, accumulate(counts.values()), strict=True) if n >= most
    )
    return (min(today, last) + 1 - days) * DAY, (last + 2) * DAY


def in_history(events: Table, history: Table, salt: str) -> Table:
    """The `row` of each event that is already in the history."""
    hashed = as_history(events, salt)
    time = _comparable_time(hashed, history)
    ours, theirs = (
        Table(f"SELECT {_OWNER} AS owner, item, {time} AS time, log_row FROM {table}")
        for table in (hashed, history)
    )
    return Table(
        f"""SELECT ours.log_row AS row FROM {ours} AS ours
            SEMI JOIN {theirs} USING (owner, item, time)"""
    )


def _comparable_time(*logs: Table) -> str:
    """As SQL. An export may lack the fractions of a second that another has."""
    have_fractions = all(len(log.where(f"time % {SECOND} <> 0")) for log in logs)
    return "time" if have_fractions else f"time - time % {SECOND}"
