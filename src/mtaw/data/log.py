"""Read a delimited click log into the event table.

The event table has a row for each click:

    row        its place in the file
    session    text, or NULL where the log gives none
    visitor    text, or NULL
    item       text
    time       UTC; NULL in a published split
    sequence   its order in the session, where the log has a column for that
    split      'train' or 'test' in a published split, else NULL
    is_target  whether a published split predicts it, else NULL
"""

import logging
from pathlib import Path

import pandas as pd

from mtaw.data.config import DataConfig
from mtaw.data.delimited import read_delimited
from mtaw.data.engine import Table, first_row, literal, materialize, query
from mtaw.data.funnel import Funnel, account_of
from mtaw.data.header import Header
from mtaw.data.times import timestamp_sql
from mtaw.errors import UserError

logger = logging.getLogger(__name__)

MAX_UNREADABLE_SHARE = 0.01
ALWAYS_TOLERATED_ROWS = 2  # a footer or a cut-off last line, however short the log
_IS_READABLE = "item NOT NULL AND time NOT NULL AND has_order"


def read_log(path: Path, config: DataConfig) -> tuple[Table, pd.DataFrame]:
    """The event table, and an account of the rows that are not in it."""
    header, rows, malformed_lines = read_delimited(path, config)
    logger.info("Columns of %s: %s", path.name, header.describe())
    if not len(rows) and not malformed_lines:
        raise UserError(f"{path.name} has no rows below its header.")

    parsed = materialize(_parse(rows, header, config.time_format))
    _refuse_if_often_unreadable(path, parsed, malformed_lines)
    funnel = Funnel(parsed)
    funnel.keep(f"WHERE {_IS_READABLE}", removes="rows with no item or an unreadable time")
    funnel.keep(
        "WHERE coalesce(session, visitor) NOT NULL", removes="rows with no session and no visitor"
    )
    if config.event_types:
        _keep_event_types(funnel, header, config.event_types)
    events = query(
        """SELECT row, session, visitor, item, time, sequence,
                  NULL::VARCHAR AS split, NULL::BOOLEAN AS is_target FROM clicks""",
        clicks=funnel.clicks,
    )
    malformed = account_of([("lines that do not fit the header", len(malformed_lines), len(rows))])
    return events, pd.concat([malformed, funnel.account()], ignore_index=True)


def _parse(rows: Table, header: Header, time_format: str | None) -> Table:
    return query(
        f"""SELECT row, session, visitor, item, event, time AS time_text,
                   {timestamp_sql(rows, time_format)} AS time,
                   TRY_CAST("order" AS DOUBLE) AS sequence,
                   sequence NOT NULL OR {"order" not in header.roles} AS has_order
            FROM rows""",
        rows=rows,
    )


def _refuse_if_often_unreadable(path: Path, parsed: Table, malformed_lines: list[int]) -> None:
    unreadable = query(f"FROM parsed WHERE NOT ({_IS_READABLE})", parsed=parsed)
    bad, total = len(malformed_lines) + len(unreadable), len(malformed_lines) + len(parsed)
    if bad <= max(ALWAYS_TOLERATED_ROWS, MAX_UNREADABLE_SHARE * total):
        return
    causes = [f"line {line} has too few or too many fields" for line in malformed_lines[:3]]
    examples = query(
        "SELECT row, item, time, time_text FROM unreadable ORDER BY row LIMIT 3",
        unreadable=unreadable,
    )
    for row, item, time, time_text in examples.fetchall():
        if item is None:
            causes.append(f"data row {row} has no item")
        elif time is None:
            causes.append(f"data row {row} has the time {time_text or ''!r} (data.time_format)")
        else:
            causes.append(f"data row {row} has no number for its order (data.columns.order)")
    raise UserError(
        f"{bad:,} of the {total:,} rows of {path.name} are unreadable, more than the "
        f"{MAX_UNREADABLE_SHARE:.0%} allowed: {'; '.join(causes)}."
    )


def _keep_event_types(funnel: Funnel, header: Header, event_types: str | list[str]) -> None:
    if "event" not in header.roles:
        raise UserError("data.event_types needs a column of event types: set data.columns.event.")
    wanted = [event_types] if isinstance(event_types, str) else event_types
    (present,) = first_row("SELECT list(DISTINCT lower(event)) FROM clicks", clicks=funnel.clicks)
    for name in wanted:
        if name.lower() not in present:
            found = sorted(filter(None, present))[:20]
            raise UserError(f"data.event_types: the log has no event {name!r}, only {found}.")
    funnel.keep(
        f"WHERE lower(event) IN ({', '.join(literal(name.lower()) for name in wanted)})",
        removes=f"events other than {', '.join(wanted)} (data.event_types)",
    )
