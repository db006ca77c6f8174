"""The events that a model folder keeps, so that an update can prepare old and new ones as one log.

A history has a row for each event:

    session, visitor             salted hashes of the log's ids, or NULL
    item, event, time, sequence  as in the event table
    log_start, log_row           the first time of the log that gave it, and its row there

The last two order events of equal time, whatever the order in which the logs came.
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
    """Each event once, with `is_new` if `stored` lacks it and `given_row` if `given` has it.

    An event that one log has twice, as a log with coarse times may, stays twice.
    """
    # Other columns may differ from export to export, and one may lack the fractions of a second.
    have_fractions = all(len(log.where(f"time % {SECOND} <> 0")) for log in (stored, given))
    identity = f"{_OWNER}, item, " + ("time" if have_fractions else f"time - time % {SECOND}")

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
    """With a `row`, as the event table has."""
    order = f"log_start, log_row, {_OWNER}, item, time"
    return Table(
        f"SELECT *, CAST(row_number() OVER (ORDER BY {order}) AS BIGINT) AS row FROM {history}"
    )


def window_of(history: Table, days: int, config: SessionsConfig) -> tuple[int, int]:
    """The start of its latest days, and the time from which on an event is a stray.

    The days count back from where all but a few events are past, so that a wrong clock on one
    device cannot push the history out.
    """
    counts = events_by_day(history)
    last = main_period(counts)[1] if config.stray_times == "drop" else max(counts)
    most = (1 - FEW_EVENTS) * sum(counts.values())
    today = next(
        day for day, n in zip(counts, accumulate(counts.values()), strict=True) if n >= most
    )
    return (min(today, last) + 1 - days) * DAY, (last + 2) * DAY


def in_history(events: Table, history: Table, salt: str) -> Table:
    """The `row` of each of these events that the history has."""
    hashed = as_history(events, salt)
    ours, theirs = (
        Table(f"SELECT {_OWNER} AS owner, item, time, log_row FROM {table}")
        for table in (hashed, history)
    )
    return Table(
        f"""SELECT ours.log_row AS row FROM {ours} AS ours
            SEMI JOIN {theirs} USING (owner, item, time)"""
    )
