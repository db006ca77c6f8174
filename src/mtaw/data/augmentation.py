"""Prefix augmentation: every click is the target of the clicks before it."""

from mtaw.data import engine
from mtaw.data.config import PrefixesConfig
from mtaw.data.sessions import order_of
from mtaw.data.table import Table
from mtaw.errors import UserError


def augment_prefixes(
    clicks: Table, split: Table, vocabulary: Table, config: PrefixesConfig
) -> tuple[Table, Table, Table]:
    """The training, validation and test examples.

    Each table has a row for each click: `session`, `position`, `item_index` and `is_target`.
    A row with `is_target` is an example, and its prefix is its session's rows with a lower
    `position`, so no prefix is copied.
    """
    engine.current().make_room(len(clicks))
    order = order_of(clicks)
    clicks = Table(f"SELECT session, item_key, {order} FROM {clicks}")

    def examples_of(name: str) -> Table:
        first_target = f"if(first_target > 0, first_target, {config.min_clicks})"
        sessions = Table(
            f"""SELECT session, number, CAST(clicks AS INTEGER) AS clicks,
                       CAST({first_target} AS INTEGER) AS first_target
                FROM {split} WHERE split = '{name}'"""
        )
        if not len(sessions.where("clicks > first_target")):
            raise UserError(
                f"No {name} examples are left after removing prefixes with under "
                f"{config.min_clicks} clicks (prefixes.min_clicks)."
            )
        ordered = Table(
            f"""SELECT number, item_index, clicks, first_target,
                       row_number() OVER (PARTITION BY number ORDER BY {order}) - 1 AS position
                FROM {clicks} JOIN {sessions} USING (session)
                JOIN {vocabulary} USING (item_key)"""
        )
        return Table(
            f"""SELECT number AS session, CAST(position AS INTEGER) AS position, item_index,
                       position >= first_target AS is_target
                FROM {ordered} WHERE position < clicks"""
        )

    return examples_of("train"), examples_of("validation"), examples_of("test")
