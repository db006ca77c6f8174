"""Group events into sessions.

The session table has a row for each click:

    session    a number, in the order in which the sessions first appear in the file
    position   the click's place in its session, from 0
    item       text
    date       the session's date, by which it is split and sorted
    split, is_target   as in the event table
"""

import pandas as pd

from mtaw.data.config import SessionsConfig
from mtaw.data.engine import Table, first_row, query
from mtaw.data.funnel import Funnel
from mtaw.errors import UserError


def is_published(clicks: Table) -> bool:
    """Whether the clicks came with their own split and targets, which nothing may change."""
    return bool(first_row("SELECT is_target NOT NULL FROM clicks", clicks=clicks)[0])


def extract_sessions(events: Table, config: SessionsConfig) -> tuple[Table, pd.DataFrame]:
    """Sessions by the log's session ids or by inactivity, and an account of rows left out."""
    funnel = Funnel(events)
    published = is_published(events)
    by = "id" if published else config.by
    if not published:
        _keep_usable_rows(funnel, config)
    has_id = "false" if by == "gap" else "session NOT NULL"
    by_id = query(
        f"SELECT *, min(row) OVER (PARTITION BY session) AS first_row FROM clicks WHERE {has_id}",
        clicks=funnel.clicks,
    )
    by_gap = _group_by_gap(
        query(f"FROM clicks WHERE NOT ({has_id})", clicks=funnel.clicks), config.gap_seconds
    )
    dated_by_last_row = config.recipe == "published" and by != "gap"
    date = "arg_max(time, row)" if dated_by_last_row else "max(time)"
    sessions = query(
        f"""SELECT dense_rank() OVER (ORDER BY first_row) - 1 AS session,
                   row_number() OVER (PARTITION BY first_row
                                      ORDER BY sequence, if(sequence IS NULL, time, NULL), row
                                     ) - 1 AS position,
                   item, {date} OVER (PARTITION BY first_row) AS date, split, is_target
            FROM (FROM by_id UNION ALL BY NAME FROM by_gap) ORDER BY 1, 2""",
        by_id=by_id,
        by_gap=by_gap,
    )
    return sessions, funnel.account()


def _keep_usable_rows(funnel: Funnel, config: SessionsConfig) -> None:
    if config.by != "auto":
        key = "session" if config.by == "id" else "visitor"
        funnel.keep(
            f"WHERE {key} NOT NULL", removes=f"rows with no {key} (sessions.by: {config.by})"
        )
    if config.max_id is not None:
        (text_id,) = first_row(
            "SELECT min(session) FROM clicks WHERE TRY_CAST(session AS BIGINT) IS NULL",
            clicks=funnel.clicks,
        )
        if text_id is not None:
            raise UserError(f"sessions.max_id needs session ids that are numbers, not {text_id!r}.")
        funnel.keep(
            f"WHERE session::BIGINT <= {config.max_id}",
            removes=f"sessions with ids over {config.max_id:,} (sessions.max_id)",
        )


def _group_by_gap(clicks: Table, gap_seconds: float) -> Table:
    """A visitor's pause of more than `gap_seconds` starts a session."""
    in_visitor_order = "PARTITION BY visitor ORDER BY time, row"
    paused = query(
        f"""SELECT *, epoch_us(time) - lag(epoch_us(time)) OVER ({in_visitor_order})
                      > {round(gap_seconds * 1e6)} AS after_pause FROM clicks""",
        clicks=clicks,
    )
    visits = query(
        f"SELECT *, count(*) FILTER (after_pause) OVER ({in_visitor_order}) AS visit FROM paused",
        paused=paused,
    )
    return query(
        """SELECT * EXCLUDE (after_pause, visit, sequence),
                  min(row) OVER (PARTITION BY visitor, visit) AS first_row FROM visits""",
        visits=visits,
    )
