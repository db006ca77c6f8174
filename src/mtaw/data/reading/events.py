"""Turn a batch of rows into events, and give each row that makes none its reason."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.config import DataConfig
from mtaw.data.reading.batch_sql import evaluate
from mtaw.data.reading.columns import USUAL_NAMES
from mtaw.data.reading.rows import CUT_OFF, MALFORMED, BadRow, Rows
from mtaw.data.reading.times import TimeReader
from mtaw.errors import UserError

EMPTY = "empty rows"
OTHER_EVENT = "events of other types (data.event_types)"
ITEMLESS_EVENT = "events with no item"
NO_ITEM = "rows with no item"
BAD_TIME = "rows with an unreadable time (data.time_format)"
BAD_ORDER = "rows with no number for their order (data.columns.order)"
ROUNDED_ID = "rows with an id that a spreadsheet has rounded"
ANONYMOUS = "rows with no session and no visitor"
UNREADABLE = [MALFORMED, CUT_OFF, NO_ITEM, BAD_TIME, BAD_ORDER, ROUNDED_ID]
REASONS = [*UNREADABLE, OTHER_EVENT, ITEMLESS_EVENT, ANONYMOUS]

EXAMPLES_PER_REASON = 3
# What exports write for a missing session or visitor. As an item, each is an id like any other.
PLACEHOLDERS = ["na", "n/a", "#n/a", "<na>", "nan", "null", "none", "undefined", "(not set)"]
PLACEHOLDERS += ["-", r"\n"]


@dataclass(frozen=True)
class Converted:
    events: pa.Table
    dropped: dict[str, int]  # by reason
    examples: list[BadRow]
    event_types: dict[str, int]  # the most frequent ones, wanted or not


def convert(rows: Rows, first_row: int, times: TimeReader, config: DataConfig) -> Converted:
    fields = {role: _column(rows, role) for role in USUAL_NAMES}
    for role in ("session", "visitor"):
        fields[role] = _without_placeholders(fields[role])
    if "date" in rows.roles and pa.types.is_string(fields["time"].type):
        dated = pc.binary_join_element_wise(fields["date"], fields["time"], " ")
        is_a_clock = pc.match_substring_regex(fields["time"], r"^\d\d?:\d\d")
        fields["time"] = pc.if_else(is_a_clock, dated, fields["time"])
    columns = {role: fields[role] for role in ("session", "visitor", "item", "event")}
    columns |= times.read(fields["time"], has_sessions="session" in rows.roles)
    columns["sequence"] = _sequence(fields["order"])
    owner = pc.coalesce(fields["session"], fields["visitor"])
    any_time = pc.coalesce(columns["time"], columns["day_first"], columns["month_first"])
    used = [owner, fields["item"], any_time, columns["sequence"], fields["event"]]
    columns["content"] = _content_hash(rows, used)

    is_kept = np.ones(len(rows.fields), dtype=bool)
    dropped, examples = {}, []
    reasons = _reasons(rows, fields, owner, any_time, columns["sequence"], config)
    for reason, applies in reasons.items():
        found = np.flatnonzero(is_kept & applies)
        is_kept[found] = False
        if len(found) and reason != EMPTY:
            dropped[reason] = len(found)
            examples += [_bad_row(rows, index, reason) for index in found[:EXAMPLES_PER_REASON]]

    file = pa.DictionaryArray.from_arrays(np.zeros(len(is_kept), np.int32), [rows.file])
    places = {"row": first_row + np.arange(len(is_kept)), "file": file, "line": rows.lines}
    events = pa.table(places | columns)
    events = events if is_kept.all() else events.filter(is_kept)
    return Converted(events, dropped, examples, _count_event_types(fields["event"]))


def _reasons(
    rows: Rows,
    fields: dict[str, pa.Array],
    owner: pa.Array,
    time: pa.Array,
    sequence: pa.Array,
    config: DataConfig,
) -> dict[str, np.ndarray]:
    """Which rows each reason applies to. Of several, the first counts."""

    def lack(*arrays: pa.Array) -> np.ndarray:
        if not all(array.null_count for array in arrays):
            return np.zeros(len(item), dtype=bool)
        return np.asarray(reduce(pc.and_, (array.is_null() for array in arrays)))

    item, event = fields["item"], fields["event"]
    return {
        EMPTY: lack(*fields.values()),
        OTHER_EVENT: _is_other_event(rows, event, config),
        BAD_TIME: lack(time),
        # A page view or a search has no item, and nothing is wrong with it.
        ITEMLESS_EVENT: lack(item) & ~lack(event),
        NO_ITEM: lack(item),
        BAD_ORDER: lack(sequence) & ("order" in rows.roles),
        ROUNDED_ID: _is_rounded(item) | _is_rounded(owner),
        ANONYMOUS: lack(owner),
    }


def _is_other_event(rows: Rows, events: pa.Array, config: DataConfig) -> np.ndarray:
    wanted = wanted_event_types(config)
    if not wanted:
        return np.zeros(len(events), dtype=bool)
    if "event" not in rows.roles:
        raise UserError(
            f"data.event_types needs a column of event types, and {rows.file} has none. "
            "Set data.columns.event, or clear it with data.event_types:null."
        )
    return ~np.asarray(pc.is_in(pc.utf8_lower(events), pa.array(wanted)))


def _bytes_of(texts: pa.Array) -> np.ndarray:
    """A look at all the bytes at once often spares a far slower look at each value."""
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)


def _is_rounded(ids: pa.Array) -> np.ndarray:
    if not (_bytes_of(ids) == ord("+")).any():
        return np.zeros(len(ids), dtype=bool)
    return np.asarray(pc.match_substring_regex(ids, r"^\d([.,]\d+)?E\+\d\d$").fill_null(False))


def _without_placeholders(ids: pa.Array) -> pa.Array:
    if (pc.min(pc.binary_length(ids)).as_py() or 0) > max(map(len, PLACEHOLDERS)):
        return ids
    is_placeholder = pc.is_in(pc.ascii_lower(ids), pa.array(PLACEHOLDERS))
    return pc.if_else(is_placeholder, None, ids) if is_placeholder.true_count else ids


def _sequence(order: pa.Array) -> pa.Array:
    if order.null_count == len(order):
        return pa.nulls(len(order), pa.float64())
    number = "TRY_CAST(replace(text, ',', '.') AS DOUBLE)"
    return evaluate(f"if(isfinite({number}), {number}, NULL)", {"text": order})


def _content_hash(rows: Rows, used: list[pa.Array]) -> pa.Array:
    """Files may order their other columns differently, and only some may have an unnamed index."""
    names = rows.fields.column_names
    others = [i for i, name in enumerate(names) if name and name not in rows.roles.values()]
    arrays = used + [rows.fields.column(i) for i in sorted(others, key=lambda i: names[i].lower())]
    columns = {f"c{number}": array for number, array in enumerate(arrays)}
    return evaluate(f"(hash({', '.join(columns)}) >> 1)::BIGINT", columns)


def wanted_event_types(config: DataConfig) -> list[str]:
    types = [config.event_types] if isinstance(config.event_types, str) else config.event_types
    return [name.lower() for name in types or []]


def _column(rows: Rows, role: str) -> pa.Array:
    """As trimmed text, null where empty, unless it holds real timestamps."""
    if role not in rows.roles:
        return pa.nulls(len(rows.fields), pa.string())
    name = rows.roles[role]
    column = rows.fields[name].combine_chunks()
    if role == "time" and pa.types.is_timestamp(column.type):
        return column
    try:
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
            if role not in ("time", "order"):  # pandas makes floats of ids when some are missing
                column = _whole_numbers(column)
        if role == "date" and pa.types.is_timestamp(column.type):
            column = column.cast(pa.date32())
        text = column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise UserError(
            f"The column {name!r} of {rows.file} holds {column.type}, which is no exact {role}: "
            f"{error}. Save it as text."
        ) from error
    if (_bytes_of(text).view(np.int8) <= ord(" ")).any():  # a space, or beyond ASCII
        text = pc.utf8_trim_whitespace(text)
    is_empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(is_empty, None, text) if is_empty.true_count else text


def _whole_numbers(column: pa.Array) -> pa.Array:
    whole = column.cast(pa.int64())
    whole.cast(column.type)  # raises if they are so large that digits may have been lost
    return whole


def _bad_row(rows: Rows, index: int, reason: str) -> BadRow:
    columns = {name: rows.fields[name][index : index + 1] for name in rows.roles.values()}
    fields = [
        f"{name}={column.cast(pa.string())[0].as_py() or ''}" for name, column in columns.items()
    ]
    return BadRow(int(rows.lines[index]), reason, ", ".join(fields))


def _count_event_types(column: pa.Array) -> dict[str, int]:
    counts = pa.Table.from_struct_array(pc.value_counts(column))
    most_frequent = counts.sort_by([("counts", "descending")])[:200].to_pylist()
    return {entry["values"]: entry["counts"] for entry in most_frequent if entry["values"]}
