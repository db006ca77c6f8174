"""Find where the validation and test periods begin, from a table with a row for each session."""

import math

from mtaw.data.config import SessionsConfig
from mtaw.data.table import Table
from mtaw.data.units import SECOND
from mtaw.errors import UserError

VALIDATION_SHARE, MAX_VALIDATION_SHARE = 0.05, 0.25
ENOUGH_VALIDATION_CLICKS = 30_000  # with fewer, the ranker has too little to learn from


def find_cut(sessions: Table, config: SessionsConfig) -> int:
    """The date after which a session is a test session."""
    earliest, latest, count = Table(
        f"SELECT min(date), max(date), count(*) FROM {sessions}"
    ).first_row()
    if earliest == latest:
        raise UserError(
            "The sessions cannot be split by time: all that are left end at the same time. "
            "The log needs more sessions, or a finer time column (data.columns.time)."
        )
    if config.test_seconds:
        cut = latest - round(config.test_seconds * SECOND)
        if cut < earliest:
            raise UserError(
                f"No training sessions are left: the last {config.test_seconds:,.0f} seconds are "
                f"for testing (sessions.test_seconds), and the sessions span only "
                f"{(latest - earliest) / SECOND:,.0f}."
            )
        return cut
    rank = math.ceil(count * (1 - config.test_share) - 1e-9)
    # With coarse times the quantile may be the latest date, which would leave nothing to test.
    ranked = Table(f"SELECT date, row_number() OVER (ORDER BY date) AS n FROM {sessions}")
    return Table(
        f"SELECT max(date) FROM {ranked} WHERE n <= {max(1, rank)} AND date < {latest}"
    ).first_row()[0]


def keep_latest_examples(sessions: Table, share: float) -> Table:
    """The number of clicks to cut from each session to keep the latest `share` of the examples.

    Only training sessions are cut. The one at the boundary keeps its shortest prefixes.
    """
    training = sessions.where("split = 'train'")
    (examples,) = Table(f"SELECT sum(clicks - 1) FROM {training}").first_row()
    later = _sum_over_later_sessions("clicks - 1")
    room = Table(f"SELECT *, {int(examples * share)} - {later} AS room FROM {training}")
    return Table(
        f"""SELECT session, row, CAST(if(room > 0, clicks - 1 - room, clicks) AS BIGINT) AS lost
            FROM {room} WHERE room < clicks - 1"""
    )


def validation_share_by_size(sessions: Table) -> float:
    (clicks,) = Table(f"SELECT sum(clicks) FROM {sessions} WHERE split = 'train'").first_row()
    return min(max(ENOUGH_VALIDATION_CLICKS / clicks, VALIDATION_SHARE), MAX_VALIDATION_SHARE)


def first_validation_session(sessions: Table, share: float, can_move: str = "true") -> int:
    """The `number` at which validation starts, so that it has `share` of the non-test clicks.

    Validation extends back at least to the latest session that meets the condition `can_move`.
    """
    training = sessions.where("split = 'train'")
    count, clicks, oldest = Table(
        f"SELECT count(*), sum(clicks), min(number) FROM {training}"
    ).first_row()
    if count < 2:
        raise UserError(
            "Only one session is left before the test period; training and validation need one "
            "each. Use a longer log."
        )
    wanted = clicks - math.ceil(clicks * (1 - share) - 1e-9)
    # Every session has a click, so validation lies within the latest `wanted` + 1 sessions.
    latest = training.where(f"number >= {oldest + count - 1 - wanted}")
    (first,) = Table(
        f"""SELECT min(number)
            FROM (SELECT number, {_sum_over_later_sessions("clicks")} AS later FROM {latest})
            WHERE later <= {wanted} AND number > {oldest}"""
    ).first_row()
    (last_to_move,) = Table(f"SELECT max(number) FROM {training} WHERE {can_move}").first_row()
    return min(first, last_to_move) if last_to_move and last_to_move > oldest else first


def _sum_over_later_sessions(amount: str) -> str:
    return f"(sum({amount}) OVER (ORDER BY number DESC ROWS UNBOUNDED PRECEDING) - ({amount}))"
