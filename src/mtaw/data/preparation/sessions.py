"""Group events into sessions.

The session table has a row for each click, in no order:

    session    a number: the `row` of one of its clicks
    item_key   a number, quicker to join than text; the items table pairs it with the `item`
    row, time  as in the event table
    place      orders a session's clicks instead of the time, if the log has an order column

Data that comes with its own test set also has `split`, and a published split has `first_target`.
"""

from mtaw.data.account import Account
from mtaw.data.config import SessionsConfig
from mtaw.data.engines import engine
from mtaw.data.preparation.cleaning import clean_events
from mtaw.data.table import Table
from mtaw.data.units import SECOND
from mtaw.errors import UserError


def is_published(clicks: Table) -> bool:
    """Whether the clicks came with their own split and targets, which nothing may change."""
    return "first_target" in clicks.columns


def order_of(clicks: Table) -> str:
    """The columns that order a session's clicks."""
    return "place, row" if "place" in clicks.columns else "time, row"


def extract_sessions(
    events: Table, config: SessionsConfig, *, quiet: bool = False
) -> tuple[Table, Table, Account]:
    """The session table, the items table, and an account of the rows left out."""
    account = Account(len(events), quiet=quiet)
    engine.current().make_room(account.left)
    items = Table(
        f"""SELECT CAST(row_number() OVER (ORDER BY item) AS INTEGER) AS item_key, item
            FROM (SELECT DISTINCT item FROM {events})"""
    ).materialize()
    columns = "number AS session, item_key, row, time"
    if "split" in events.columns:
        columns += ", split"
    if is_published(events):
        columns += ", first_target"
        parts = [Table(f"SELECT *, session AS number FROM {events}")]
    else:
        if config.by != "gap" and len(events.where("sequence IS NOT NULL")):
            # Times are divided by 1000 because a double is exact only to the microsecond.
            columns += ", if(session IS NULL OR sequence IS NULL, time / 1000, sequence) AS place"
        parts = [part for log in _logs(events, account) for part in _numbered(log, config, account)]
    selects = [f"SELECT {columns} FROM {part} JOIN {items} USING (item)" for part in parts]
    return Table(" UNION ALL ".join(selects)), items, account


def _logs(events: Table, account: Account) -> list[Table]:
    """Keep a test log separate, as it may reuse session ids, and drop its events from training."""
    if "split" not in events.columns:
        return [events]
    training, test = (events.where(f"split = '{name}'") for name in ("train", "test"))
    training, test = (
        Table(f"SELECT *, coalesce(session, visitor) AS owner FROM {log}")
        for log in (training, test)
    )
    in_test = f"JOIN {test} USING (owner, item, time)"
    shared = Table(f"SELECT row FROM {training} SEMI {in_test}")
    if len(shared) == len(training):
        raise UserError("The test log (data.test_path) has every event of the training log.")
    account.remove("training events that the test log also has (data.test_path)", shared)
    return [Table(f"SELECT * FROM {training} ANTI {in_test}"), test]


def _numbered(events: Table, config: SessionsConfig, account: Account) -> list[Table]:
    events = keep_usable_rows(clean_events(events, config, account), config, account)
    if config.by == "gap":
        return [_number_by_gap(events, config.gap_seconds)]
    without_id = events.where("session IS NULL")
    return [_number_by_id(events, config, account), _number_by_gap(without_id, config.gap_seconds)]


def keep_usable_rows(events: Table, config: SessionsConfig, account: Account) -> Table:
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


def _number_by_id(events: Table, config: SessionsConfig, account: Account) -> Table:
    visitor = "if(visitor IS NULL, NULL, hash(visitor))"  # quicker to compare than text
    numbers = Table(
        f"""SELECT session, min(row) AS number, min({visitor}) <> max({visitor}) AS has_visitors
            FROM {events} WHERE session IS NOT NULL GROUP BY session"""
    ).materialize()
    whole = Table(f"SELECT session, number FROM {numbers}")
    doubtful = numbers.where("has_visitors")
    if config.recipe == "published" or not len(doubtful):
        return Table(f"SELECT * FROM {events} JOIN {whole} USING (session)")
    people = _people_who_share_an_id(events, doubtful, config.gap_seconds)
    if count := len(Table(f"SELECT DISTINCT session FROM {people}")):
        account.note(f"{count:,} session ids are shared by several visitors, and split by visitor.")
    if sign_ins := len(doubtful) - count:
        account.note(f"{sign_ins:,} sessions change their visitor once, as at a sign-in.")
    shared = Table(f"SELECT * FROM {events} SEMI JOIN {people} USING (session)")
    account.keep(
        shared, "visitor IS NOT NULL", removes="rows of a shared session id with no visitor"
    )
    others = Table(f"SELECT * FROM {whole} ANTI JOIN {people} USING (session)")
    columns = ", ".join([*events.columns, "number"])
    return Table(
        f"""SELECT {columns} FROM {events} JOIN {others} USING (session) UNION ALL
            SELECT {columns} FROM {events} JOIN {people} USING (session, visitor)"""
    )


def _people_who_share_an_id(events: Table, sessions: Table, gap_seconds: float) -> Table:
    """Give each `visitor` of these sessions their own session `number`, except at a sign-in.

    A sign-in is a session with two visitor ids, of which one begins soon after the other ends.
    """
    spans = Table(
        f"""SELECT session, visitor, min(row) AS number, min(time) AS opens, max(time) AS closes
            FROM {events} SEMI JOIN {sessions} USING (session)
            WHERE visitor IS NOT NULL GROUP BY session, visitor"""
    ).materialize()
    sign_ins = Table(
        f"""SELECT session FROM {spans} GROUP BY session HAVING count(*) = 2
            AND max(opens) - min(closes) BETWEEN 1 AND {round(gap_seconds * SECOND)}"""
    )
    return Table(
        f"SELECT session, visitor, number FROM {spans} ANTI JOIN {sign_ins} USING (session)"
    ).materialize()


def _number_by_gap(events: Table, gap_seconds: float) -> Table:
    """A visitor's pause of more than `gap_seconds` starts a session.

    Such a pause cannot lie within one time slot of that length, so only the slots need sorting.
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
    return Table(f"SELECT * FROM {clicks} JOIN {numbers} USING (visitor, slot)")
