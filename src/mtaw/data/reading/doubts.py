"""Resolve ambiguities that need the whole log. If one remains, stop and name the setting to use."""

import re

from mtaw.data.account import Account
from mtaw.data.config import DataConfig
from mtaw.data.reading.columns import usual_role
from mtaw.data.reading.events import ANONYMOUS, ITEMLESS_EVENT, NO_ITEM, ONE_OF_SEVERAL
from mtaw.data.reading.tally import Tally
from mtaw.data.table import Table
from mtaw.data.units import format_date
from mtaw.errors import UserError

OWNER_WORDS = "id|key|cookie|visitor|user|client|device|anon|session|token|fingerprint|mail"
ITEM_WORDS = "sku|product|item|article"
MOST, MANY = 0.5, 0.05  # shares of the rows
# The id 0 means "no id" if it has at least 5 rows, and over 3 times as many as 99% of other ids.
FEWEST_STAND_IN_ROWS, STAND_IN_FACTOR = 5, 3


def require_suitable_columns(tally: Tally, config: DataConfig) -> None:
    """Stop if the automatically chosen columns would cause most rows to be dropped."""
    _require_owners(tally.dropped[ANONYMOUS], tally.events, tally, config)
    better = _spare(tally, ITEM_WORDS)
    # Where rows have event types, it is usual for most to have no item.
    lost = tally.dropped[NO_ITEM] + (tally.dropped[ITEMLESS_EVENT] if better else 0)
    if lost > MOST * (lost + tally.events) and not config.columns.item:
        raise _unsuitable(lost, tally, ["item"], better or _spare(tally, ""))
    if (listed := tally.dropped[ONE_OF_SEVERAL]) > tally.events:
        raise UserError(
            f"{listed:,} items stand in events that list several and are no orders, such as "
            f"{tally.examples[ONE_OF_SEVERAL][0]}. Which of them was clicked cannot be told, and "
            f"only {tally.events:,} other clicks are left. Export one item for each event, choose "
            "other data.event_types or, if each was clicked, set data.item_lists to clicks."
        )


def without_stand_ins(events: Table, tally: Tally, config: DataConfig, account: Account) -> Table:
    """Treat the id 0 as missing where it is a placeholder for all guests, not a real id."""
    roles = config.zero_is_no_id
    if roles is None:
        roles = [role for role in ("session", "visitor") if _zero_stands_out(events, role)]
        account.settled |= {"zero_is_no_id": roles} if roles else {}
    if not roles:
        return events
    account.note(f"As a {' or a '.join(roles)}, 0 means that there is none (data.zero_is_no_id).")
    columns = [f"nullif({n}, '0') AS {n}" if n in roles else n for n in events.columns]
    events, has_owner = (
        Table(f"SELECT {', '.join(columns)} FROM {events}"),
        "coalesce(session, visitor)",
    )
    lost = len(events.where(f"{has_owner} IS NULL"))
    _require_owners(lost + tally.dropped[ANONYMOUS], tally.events - lost, tally, config)
    return account.keep(events, f"{has_owner} IS NOT NULL", removes="rows whose only id is 0")


def require_ids_of_one_site(events: Table, tally: Tally, config: DataConfig) -> None:
    """Stop if a session id spans sites: it may be two people, or one person on a marketplace."""
    if config.columns.site is not None or not (names := _columns(tally, "site")):
        return
    shared = Table(
        f"""SELECT session FROM {events} WHERE session IS NOT NULL GROUP BY session
            HAVING min(site) <> max(site) AND count(visitor) < count(*)"""
    )
    if (session := Table(f"SELECT min(session) FROM {shared}").first_row()[0]) is not None:
        raise UserError(
            f"The session id {session!r} occurs under several values of {names[0]!r}. If each has "
            f"its own ids, add --params data.columns.site:{names[0]}. If a session may span "
            "several, add --params data.columns.site: with no name."
        )


def _require_owners(lost: int, kept: int, tally: Tally, config: DataConfig) -> None:
    better = _spare(tally, OWNER_WORDS)
    limit = MANY if any(usual_role(name) == "visitor" for name in better) else MOST
    if lost > limit * (lost + kept) and not (config.columns.visitor or config.columns.session):
        raise _unsuitable(lost, tally, ["visitor", "session"], better or _spare(tally, ""))


def _unsuitable(lost: int, tally: Tally, roles: list[str], better: list[str]) -> UserError:
    chosen = [name for role in roles for name in _columns(tally, role)]
    others = f" These columns are filled in: {better[:10]}." if better else ""
    return UserError(
        f"{lost:,} of the log's {tally.rows:,} rows have no id in {' or '.join(map(repr, chosen))}."
        f"{others} Choose with --params data.columns.{roles[0]}:<name>. Naming the present column "
        "keeps it, and drops those rows."
    )


def _zero_stands_out(events: Table, role: str) -> bool:
    zeros = len(events.where(f"{role} = '0'"))
    if zeros < FEWEST_STAND_IN_ROWS:
        return False
    sizes = Table(f"SELECT count(*) AS size FROM {events} WHERE {role} <> '0' GROUP BY {role}")
    others, alike = Table(
        f"SELECT count(*), count_if({STAND_IN_FACTOR} * size >= {zeros}) FROM {sizes}"
    ).first_row()
    return 100 * alike < others if others else zeros >= 10 * FEWEST_STAND_IN_ROWS


def _spare(tally: Tally, words: str) -> list[str]:
    found = [name for name in tally.spare_columns if re.search(words, name, re.IGNORECASE)]
    return sorted((name for name in found if name[:1] != "("), key=lambda n: not usual_role(n))


def _columns(tally: Tally, role: str) -> list[str]:
    return list(dict.fromkeys(roles[role] for roles in tally.roles if role in roles))


def settle_day_and_month(events: Table, order: str, account: Account) -> Table:
    """Choose day-first or month-first for dates such as 01/02/2024, which were parsed both ways."""
    doubtful, only_by_day, only_by_month, either = Table(
        f"""SELECT count(*), min(if(month_first IS NULL, row, NULL)),
                   min(if(day_first IS NULL, row, NULL)),
                   min(if(day_first <> month_first, row, NULL))
            FROM {events} WHERE day_first IS NOT NULL OR month_first IS NOT NULL"""
    ).first_row()
    if not doubtful:
        return events

    def cite(row: int) -> str:
        select = f"SELECT file, line, day_first, month_first FROM {events} WHERE row = {row}"
        file, line, *readings = Table(select).first_row()
        dates = " or ".join(format_date(time) for time in readings if time is not None)
        return f"{file}, line {line}: {dates}"

    if only_by_day is not None and only_by_month is not None:
        raise UserError(
            f"The log's times put the day first ({cite(only_by_day)}) and also the month first "
            f"({cite(only_by_month)}). Write them all one way."
        )
    if order == "auto" and either is not None and only_by_day is None and only_by_month is None:
        raise UserError(
            f"Day and month cannot be told apart in the log's times ({cite(either)}). "
            "Set data.date_order to day_first or month_first, or give data.time_format."
        )
    if only_by_day is None and only_by_month is None:
        first = "month" if order == "month_first" else "day"
    else:
        first = "day" if only_by_month is None else "month"
        account.settled["date_order"] = f"{first}_first"
    account.note(f"Dates are read with the {first} first.")
    return Table(
        f"""SELECT row, file, line, session, visitor, item, event, site,
                   coalesce(time, {first}_first) AS time, sequence, content FROM {events}"""
    )
