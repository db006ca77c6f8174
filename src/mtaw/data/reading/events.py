"""Turn a batch of rows into events, and record why each other row was dropped."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.config import DataConfig, event_type_names
from mtaw.data.ids import ITEM_PLACEHOLDERS, MAX_ID_CHARACTERS, OWNER_PLACEHOLDERS
from mtaw.data.reading import fields as text
from mtaw.data.reading.batch_sql import evaluate
from mtaw.data.reading.columns import USUAL_NAMES
from mtaw.data.reading.nested import LIST_LENGTH
from mtaw.data.reading.rows import CUT_OFF, MALFORMED, Rows
from mtaw.data.reading.times import TimeReader, with_dates
from mtaw.errors import UserError

EMPTY = "empty rows"
OTHER_EVENT = "events of other types (data.event_types)"
ITEMLESS_EVENT = "events with no item"
NO_ITEM = "rows with no item"
IMPRESSION = "items that were only shown in a list (data.item_lists)"
ONE_OF_SEVERAL = "items of an event that lists several, and is no order (data.item_lists)"
BAD_TIME = "rows with an unreadable time (data.time_format)"
BAD_ORDER = "rows with no number for their order (data.columns.order)"
ROUNDED_ID = "rows with an id that a spreadsheet has rounded"
LONG_ID = f"rows with an id of over {MAX_ID_CHARACTERS:,} characters"
ANONYMOUS = "rows with no session and no visitor"
UNREADABLE = [MALFORMED, CUT_OFF, BAD_TIME, BAD_ORDER, ROUNDED_ID, LONG_ID]
REASONS = [*UNREADABLE, OTHER_EVENT, ITEMLESS_EVENT, NO_ITEM, IMPRESSION, ONE_OF_SEVERAL, ANONYMOUS]

ORDER_EVENTS = "purchase|order|transaction|checkout|buy|bought|sale"
LIST_EVENTS = "list|impression|promo|search|view.?cart|cart.?view|shipping|payment"


@dataclass(frozen=True)
class Converted:
    events: pa.Table
    dropped: dict[str, np.ndarray]  # the positions of the dropped rows, by reason
    event_types: dict[str, int]  # counts of the commonest types, including dropped ones


def convert(
    rows: Rows,
    numbers: np.ndarray,
    files: pa.DictionaryArray,
    times: TimeReader,
    config: DataConfig,
) -> Converted:
    """`rows` may come from several small files. `numbers` are their `row` in the event table."""
    fields = {role: role_column(rows, role, np.asarray(files.indices)) for role in USUAL_NAMES}
    if config.columns.site:  # each site has its own ids
        for role in ("session", "visitor"):
            fields[role] = pc.binary_join_element_wise(
                fields["site"].fill_null(""), fields[role], "/"
            )
    if "date" in rows.roles:
        fields["time"] = with_dates(fields["time"], fields["date"], rows.roles, config.time_format)
    columns = {role: fields[role] for role in ("session", "visitor", "item", "event", "site")}
    columns |= times.read(fields["time"], has_sessions="session" in rows.roles)
    columns["sequence"] = _sequence(fields["order"])
    owner = pc.coalesce(fields["session"], fields["visitor"])
    any_time = pc.coalesce(columns["time"], columns["day_first"], columns["month_first"])
    used = [owner, fields["item"], any_time, columns["sequence"], fields["event"]]
    columns["content"] = text.hash_of_unused(rows.fields, {*rows.roles.values()}, *used)

    reasons = _reasons(rows, fields, owner, any_time, columns["sequence"], config)
    is_kept, dropped = first_reasons(reasons)
    events = pa.table({"row": numbers, "file": files, "line": rows.lines} | columns)
    events = events if is_kept.all() else events.filter(is_kept)
    return Converted(events, dropped, _count_event_types(fields["event"]))


def first_reasons(reasons: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A mask of the rows to keep, and the others' positions under the first reason that applies."""
    is_kept, dropped = np.ones(len(reasons[EMPTY]), dtype=bool), {}
    for reason, applies in reasons.items():
        if len(found := np.flatnonzero(is_kept & applies)):
            is_kept[found], dropped[reason] = False, found
    return is_kept, dropped


def _reasons(
    rows: Rows,
    fields: dict[str, pa.Array],
    owner: pa.Array,
    time: pa.Array,
    sequence: pa.Array,
    config: DataConfig,
) -> dict[str, np.ndarray]:
    """A mask of rows for each reason to drop them."""

    def lack(*arrays: pa.Array) -> np.ndarray:
        if not all(array.null_count for array in arrays):
            return np.zeros(len(item), dtype=bool)
        return np.asarray(reduce(pc.and_, (array.is_null() for array in arrays)))

    item, event = fields["item"], fields["event"]
    is_impression, is_one_of_several = _in_lists(rows, event, config)
    return {
        EMPTY: lack(*fields.values()),
        OTHER_EVENT: _is_other_event(event, config),
        BAD_TIME: lack(time),
        # A page view, a search or a tip on an order has no item, and nothing is wrong with it.
        ITEMLESS_EVENT: lack(item) & ~lack(event),
        NO_ITEM: lack(item),
        IMPRESSION: is_impression,
        ONE_OF_SEVERAL: is_one_of_several,
        BAD_ORDER: lack(sequence) & ("order" in rows.roles),
        ROUNDED_ID: text.is_rounded(item) | text.is_rounded(owner),
        LONG_ID: text.is_too_long(item) | text.is_too_long(owner),
        ANONYMOUS: lack(owner),
    }


def _is_other_event(events: pa.Array, config: DataConfig) -> np.ndarray:
    if not (wanted := event_type_names(config.event_types)):
        return np.zeros(len(events), dtype=bool)
    return ~np.asarray(pc.is_in(pc.utf8_lower(events), pa.array(wanted)))


def _in_lists(rows: Rows, events: pa.Array, config: DataConfig) -> tuple[np.ndarray, np.ndarray]:
    """Two masks: impressions, and all items of multi-item events that are not orders."""

    def is_named(pattern: str) -> np.ndarray:
        return np.asarray(
            pc.match_substring_regex(events, pattern, ignore_case=True).fill_null(True)
        )

    if LIST_LENGTH not in rows.fields.column_names or config.item_lists == "clicks":
        return (none := np.zeros(len(events), dtype=bool)), none
    is_doubtful = (rows.fields[LIST_LENGTH].to_numpy() > 1) & ~is_named(ORDER_EVENTS)
    return is_doubtful & is_named(LIST_EVENTS), is_doubtful


def _sequence(order: pa.Array) -> pa.Array:
    if order.null_count == len(order):
        return pa.nulls(len(order), pa.float64())
    number = "TRY_CAST(replace(text, ',', '.') AS DOUBLE)"
    return evaluate(f"if(isfinite({number}), {number}, NULL)", {"text": order})


def role_column(rows: Rows, role: str, files: np.ndarray) -> pa.Array:
    """A role's column as text, except that a time column of timestamps keeps its type."""
    if (name := rows.roles.get(role)) not in rows.fields.column_names:
        return pa.nulls(len(rows.lines), pa.string())
    column, is_id = rows.fields[name].combine_chunks(), role not in ("time", "date", "order")
    if pa.types.is_timestamp(column.type):
        if role == "time":
            return column
        column = column.cast(pa.date32()) if role == "date" else column
    try:
        column = text.as_text(column, is_id=is_id)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise UserError(
            f"The column {name!r} of {rows.file} holds {column.type}, which is no exact {role}: "
            f"{error}. Save it as text."
        ) from error
    placeholders = OWNER_PLACEHOLDERS if role in ("session", "visitor") else ITEM_PLACEHOLDERS
    return text.as_ids(column, placeholders, files) if is_id else column


def _count_event_types(column: pa.Array) -> dict[str, int]:
    counts = pa.Table.from_struct_array(pc.value_counts(column))
    most_frequent = counts.sort_by([("counts", "descending")])[:200].to_pylist()
    return {entry["values"]: entry["counts"] for entry in most_frequent if entry["values"]}
