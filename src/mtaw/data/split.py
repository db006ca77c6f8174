"""Filter sessions as S²-DHCN does, and split them by time into train, validation and test."""

import pandas as pd

from mtaw.data.config import SessionsConfig
from mtaw.data.engine import Table, first_row, materialize, query
from mtaw.data.funnel import Funnel
from mtaw.data.sessions import is_published
from mtaw.errors import UserError

_SESSION_LENGTH = "count(*) OVER (PARTITION BY session)"


def filter_and_split(sessions: Table, config: SessionsConfig) -> tuple[Table, pd.DataFrame]:
    """The session table, renumbered from the oldest session, and what each filter removed."""
    funnel = Funnel(sessions)
    if not is_published(sessions):
        _drop_short_sessions(funnel, config, "sessions")
        if config.recipe == "published":  # counts items over the test period too
            _drop_rare_items(funnel, config)
            _mark_test_period(funnel, config)
        else:
            _mark_test_period(funnel, config)
            _drop_rare_items(funnel, config)
        funnel.keep(
            "WHERE item IN (SELECT item FROM clicks WHERE split = 'train')",
            removes="test clicks on items that training lacks",
        )
        _drop_short_sessions(funnel, config, "test sessions left")
    return _mark_validation(_renumber(funnel.clicks), config.validation_share), funnel.account()


def _drop_short_sessions(funnel: Funnel, config: SessionsConfig, which: str) -> None:
    funnel.keep(
        f"QUALIFY {_SESSION_LENGTH} >= {config.min_clicks}",
        removes=f"{which} with under {config.min_clicks} clicks (sessions.min_clicks)",
    )


def _drop_rare_items(funnel: Funnel, config: SessionsConfig) -> None:
    """Clicks already marked as test neither count nor go."""
    funnel.keep(
        f"""QUALIFY split = 'test'
            OR count(*) OVER (PARTITION BY item, split) >= {config.min_item_clicks}""",
        removes=f"items with under {config.min_item_clicks} clicks (sessions.min_item_clicks)",
    )
    _drop_short_sessions(funnel, config, "sessions left")
    if config.max_clicks:
        funnel.keep(
            f"QUALIFY {_SESSION_LENGTH} <= {config.max_clicks}",
            removes=f"sessions with over {config.max_clicks} clicks (sessions.max_clicks)",
        )


def _mark_test_period(funnel: Funnel, config: SessionsConfig) -> None:
    cut = _find_cut(funnel.clicks, config)
    funnel.clicks = query(
        f"SELECT * REPLACE (if(epoch_us(date) > {cut}, 'test', 'train') AS split) FROM clicks",
        clicks=funnel.clicks,
    )
    if config.recipe == "published":
        funnel.keep(
            f"WHERE epoch_us(date) <> {cut}",
            removes="sessions dated exactly at the cut (sessions.recipe: published)",
        )


def _find_cut(clicks: Table, config: SessionsConfig) -> int:
    """The time, in epoch microseconds, after which a session is a test session."""
    dates = materialize(
        query("SELECT epoch_us(max(date)) AS date FROM clicks GROUP BY session", clicks=clicks)
    )
    earliest, latest = first_row("SELECT min(date), max(date) FROM dates", dates=dates)
    if earliest == latest:
        raise UserError(
            "The sessions cannot be split by time: all that are left end at the same time. "
            "The log needs more sessions, or a finer time column (data.columns.time)."
        )
    if config.test_seconds:
        cut = latest - round(config.test_seconds * 1e6)
        if cut < earliest:
            raise UserError(
                f"No training sessions are left: the last {config.test_seconds:,.0f} seconds are "
                f"for testing (sessions.test_seconds), and the sessions span only "
                f"{(latest - earliest) / 1e6:,.0f}."
            )
        return cut
    # With coarse times the quantile may be the latest date, which would leave nothing to test.
    return first_row(
        f"""SELECT least(quantile_disc(date, {1 - config.test_share}),
                         max(date) FILTER (date < {latest})) FROM dates""",
        dates=dates,
    )[0]


def _renumber(clicks: Table) -> Table:
    renumbered = query(
        """SELECT dense_rank() OVER (ORDER BY date, session) - 1 AS session,
                  row_number() OVER (PARTITION BY session ORDER BY position) - 1 AS position,
                  item, date, split, is_target FROM clicks""",
        clicks=clicks,
    )
    return materialize(renumbered)


def _mark_validation(clicks: Table, share: float) -> Table:
    """The latest sessions before the test period, with about `share` of its clicks."""
    (first,) = first_row(
        f"""SELECT if(max(session) > 0, greatest(1, quantile_disc(session, {1 - share})), NULL)
            FROM clicks WHERE split = 'train'""",
        clicks=clicks,
    )
    if first is None:
        raise UserError(
            "Only one session is left before the test period; training and validation need one "
            "each. Use a longer log, or lower sessions.min_item_clicks."
        )
    return query(
        f"""SELECT * REPLACE (if(split = 'train' AND session >= {first}, 'validation', split)
                              AS split) FROM clicks ORDER BY session, position""",
        clicks=clicks,
    )
