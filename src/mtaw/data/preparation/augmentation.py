"""Prefix augmentation: a click is the target of the clicks before it.

A table of examples has a row for each click: `session`, `position`, `item_index` and `is_target`.
A row with `is_target` is an example, and its prefix is its session's rows with a lower `position`,
so no prefix is copied.

On a user's own log, only a move (a step to another item) is a target; `role` classifies each click.
Every table has the columns of `mtaw.data.schema`. Validation and test tables also have `item` and
`row`, and keep the clicks on unknown items, whose indices come after the vocabulary's.
"""

from mtaw.data.config import PrefixesConfig
from mtaw.data.engines import engine
from mtaw.data.examples import Role
from mtaw.data.preparation.sessions import is_published, order_of
from mtaw.data.preparation.steps import steps_of
from mtaw.data.schema import EVENT_COLUMNS
from mtaw.data.table import Table
from mtaw.errors import UserError


def augment_prefixes(
    clicks: Table, items: Table, split: Table, vocabulary: Table, config: PrefixesConfig
) -> tuple[Table, ...]:
    """The training, validation and test examples."""
    return tuple(
        require_examples(examples_of(name, clicks, items, split, vocabulary, config), name, config)
        for name in ("train", "validation", "test")
    )


def examples_of(
    name: str, clicks: Table, items: Table, split: Table, vocabulary: Table, config: PrefixesConfig
) -> Table:
    engine.current().make_room(len(clicks))
    steps, order = steps_of(split), order_of(clicks)
    # The published recipe removes the clicks on items that training lacks.
    keeps_unknown = name != "train" and (steps or is_published(clicks))
    first_target = f"if(first_target > 0, first_target, {config.min_clicks})"
    sessions = Table(
        f"""SELECT session, number, CAST(clicks AS INTEGER) AS clicks, since,
                   CAST({first_target} AS INTEGER) AS first_target
            FROM {split} WHERE split = '{name}'"""
    )
    clicks = Table(
        f"""SELECT *, {"time" if steps == "time" else _step_in_order(clicks)} AS step
            FROM {clicks}"""
    )
    of_events = ", ".join(f"{sql} AS {name}" for name, sql in EVENT_COLUMNS.items())
    clicks = Table(
        f"""SELECT number, clicks, since, sessions.first_target, item_key, step, row, {of_events}
                   {", place" if "place" in clicks.columns else ""}
            FROM {clicks} JOIN {sessions} AS sessions USING (session)"""
    )
    if keeps_unknown:
        vocabulary = _with_unknown_items(vocabulary, clicks, items)
    in_order = f"OVER (PARTITION BY number ORDER BY {order})"
    ordered = Table(
        f"""SELECT *, CAST(row_number() {in_order} - 1 AS INTEGER) AS position,
                   item_index = lag(item_index) {in_order} AS is_repeat,
                   step = lag(step) {in_order} AS is_same_step
            FROM {clicks} JOIN {vocabulary} USING (item_key)"""
    ).where("position < clicks")
    columns = f"number AS session, position, item_index, {', '.join(EVENT_COLUMNS)}"
    of_held_out = "" if name == "train" else ", item, row"
    if not steps:
        is_target = "position >= first_target AS is_target"
        return Table(f"SELECT {columns}, {is_target} {of_held_out} FROM {ordered}")
    role = f"""CAST(CASE WHEN position = 0 THEN {Role.FIRST}
                         WHEN is_repeat THEN {Role.REPEAT}
                         WHEN is_same_step THEN {Role.SAME_STEP}
                         WHEN position < first_target THEN {Role.SHORT_PREFIX}
                         {"" if name == "train" else f"WHEN time < since THEN {Role.EARLY}"}
                         ELSE {Role.TARGET} END AS TINYINT)"""
    return Table(
        f"""SELECT {columns}, role = {Role.TARGET} AS is_target, role {of_held_out}
            FROM (SELECT *, {role} AS role FROM {ordered})"""
    )


def require_examples(examples: Table, name: str, config: PrefixesConfig) -> Table:
    examples.save(path := engine.scratch_path(".parquet"))
    examples = Table.from_scratch(path)
    if len(examples.where("is_target")):
        return examples
    if config.min_clicks > 1:
        cause = f"no prefix has {config.min_clicks} clicks (prefixes.min_clicks)"
    else:
        cause = "none of their sessions moves to another item at a later time (sessions.steps)"
    raise UserError(f"There are no {name} examples: {cause}. A longer log may have some.")


def _step_in_order(clicks: Table) -> str:
    return "place" if "place" in clicks.columns else "row"


def _with_unknown_items(vocabulary: Table, clicks: Table, items: Table) -> Table:
    clicked = Table(f"SELECT * FROM {items} SEMI JOIN {clicks} USING (item_key)")
    index = f"CAST(row_number() OVER (ORDER BY item_key) + {len(vocabulary) - 1} AS INTEGER)"
    return Table(
        f"""SELECT item_index, item, item_key FROM {vocabulary} UNION ALL
            SELECT {index}, item, item_key FROM {clicked} ANTI JOIN {vocabulary} USING (item_key)"""
    )
