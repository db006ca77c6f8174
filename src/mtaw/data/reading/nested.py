"""Flatten nested rows: structs, lists of key-value pairs, and lists of items."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.config import ColumnsConfig, DataConfig
from mtaw.data.ids import MAX_ID_CHARACTERS
from mtaw.data.reading.columns import (
    ProductColumns,
    Roles,
    could_play_a_role,
    find_roles,
    require_roles,
    usual_role,
)
from mtaw.data.reading.fields import hash_of_unused
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.rows import BadRow, Rows
from mtaw.data.reading.text_lists import as_lists
from mtaw.errors import UserError

# A column added to rows unnested from a list without per-item times. It holds the list's length.
LIST_LENGTH = "(items in the list)"
_ADVICE = " Save it with an event, or a session, in each record; in pandas, with orient='records'."


def with_roles(file: LogFile, batches: Iterator[Rows], config: DataConfig) -> Iterator[Rows]:
    """Flatten each batch and assign column roles. A key that appears late may fill a free role."""
    names = dict.fromkeys(file.partitions)
    roles: Roles = {}
    broken: list[BadRow] = []
    for rows in batches:
        rows = _with_listed_events(replace(rows, fields=_flat(rows.fields, config.columns)), config)
        names |= dict.fromkeys(rows.fields.column_names)
        roles = find_roles(list(names), config.columns) | roles
        broken = broken or rows.broken
        yield replace(rows, roles=roles)
    if names.keys() - file.partitions:
        require_roles(file.name, list(names), roles, config.columns, _ADVICE)
    elif broken:
        raise UserError(
            f"{file.name} is neither JSON Lines nor an array of objects. "
            f"Line {broken[0].line} is {broken[0].text[:60]!r}."
        )


def with_listed_items(rows: Rows) -> Rows:
    """Expand a row whose item is a list into one row per item. Its other lists must be as long."""
    name, fields = rows.roles.get("item"), rows.fields
    if name not in fields.column_names or not _is_list(items := as_lists(fields[name], str(name))):
        return rows
    lengths, elements = _lengths(items), {}
    for other in set(rows.roles.values()) & set(fields.column_names):
        if _is_list(lists := items if other == name else as_lists(fields[other], other)):
            if len(unequal := np.flatnonzero(_lengths(lists) != lengths)):
                raise UserError(
                    f"In line {rows.lines[unequal[0]]} of {rows.file}, the lists in {name!r} and "
                    f"{other!r} differ in length."
                )
            elements[other] = pc.list_flatten(lists)
    has_times = rows.roles.get("time") in elements
    return _unnested(rows, lengths, elements, {*rows.roles.values()}, has_times=has_times)


def _with_listed_events(rows: Rows, config: DataConfig) -> Rows:
    """Expand a row that has no item, but a list of objects with items, into one row per object.

    The objects' keys become columns, named `item_id` or, if the user chose that, `items.item_id`.
    """
    fields, columns = rows.fields, config.columns
    for name in fields.column_names:
        if not _is_list(lists := fields[name]) or not pa.types.is_struct(lists.type.value_type):
            continue
        inner = _flat(pa.Table.from_struct_array(pc.list_flatten(lists)), columns)
        named = {f"{name}.{key}": inner[key] for key in inner.column_names}
        elements = {key: inner[key] for key in inner.column_names} | {
            key: column for key, column in named.items() if key in vars(columns).values()
        }
        outer = find_roles([other for other in fields.column_names if other != name], columns)
        own, of_elements = outer.get("item", ""), find_roles(list(elements), columns)
        if own and isinstance(columns, ProductColumns):  # its variants or images are no products
            break
        namesake = own.rpartition(".")[2]
        if not (listed := namesake if namesake in elements else of_elements.get("item")):
            continue
        lengths = _lengths(lists)
        if own:  # some kinds of event have one item, and others a list
            lacks_own = np.asarray(fields[own].is_null())
            others = {key: v for key, v in elements.items() if usual_role(key) != "item"}
            elements = others | {own: elements[listed]}
            elements = {key: v.filter(lacks_own.repeat(lengths)) for key, v in elements.items()}
            lengths = lengths * lacks_own
        kept = {key for key in fields.column_names if could_play_a_role([key], columns)} - {name}
        if "time" in of_elements:  # per-element times replace the record's time column
            kept -= {key for key in kept if usual_role(key) == "time" and "date" not in key.lower()}
        rows = replace(rows, fields=fields.drop_columns(name))
        return _unnested(rows, lengths, elements, kept, has_times="time" in of_elements)
    return rows


def _unnested(
    rows: Rows,
    lengths: np.ndarray,
    elements: dict[str, pa.Array],
    kept: set[str],
    *,
    has_times: bool,
) -> Rows:
    """Make one row per list element. A row with an empty list is kept, so that it is counted."""
    counts = np.maximum(lengths, 1)
    parents, is_element = np.arange(len(counts)).repeat(counts), (lengths > 0).repeat(counts)
    places = pa.array(is_element.cumsum() - 1, mask=~is_element)
    shared = {n: rows.fields[n] for n in rows.fields.column_names if n in kept | elements.keys()}
    columns = {"(other columns)": hash_of_unused(rows.fields, kept).take(parents)}
    for name, column in shared.items():
        if pa.types.is_string(column.type):  # truncate, as it is copied for every element
            column = pc.utf8_slice_codeunits(column, 0, MAX_ID_CHARACTERS + 1)
        if name not in elements or not (_is_list(column) or _is_list(as_lists(column, name))):
            columns[name] = column.take(parents)
    for name, values in elements.items():
        own, outer = values.take(places), columns.get(name)
        if outer is not None and own.null_count:
            kind = own.type if own.type == outer.type else pa.string()
            own = pc.coalesce(own.cast(kind), outer.cast(kind))
        columns[name] = own
    if not has_times:  # the position keeps an item listed twice from looking like a duplicate
        columns["(place)"] = pa.array(np.arange(len(parents)) - (counts.cumsum() - counts)[parents])
        columns[LIST_LENGTH] = pa.array(lengths[parents])
    return replace(rows, fields=pa.table(columns), lines=rows.lines[parents])


def _flat(table: pa.Table, columns: ColumnsConfig) -> pa.Table:
    """`{"user": {"id": 7}}` gives the column `user.id`, and so does a list of keys and values."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_map(column.type):
            pair = pa.struct([column.type.key_field, column.type.item_field])
            column = column.cast(pa.list_(pair))
        if _is_list(column) and {"key", "value"} <= {f.name for f in _members(column)}:
            for key, values in _values_by_key(name, column.combine_chunks(), columns).items():
                table = table.append_column(f"{name}.{key}", values)
    return table


def _values_by_key(name: str, pairs: pa.Array, columns: ColumnsConfig) -> dict[str, pa.Array]:
    """A column for each key that may play a role. GA4 stores a value in one of several fields."""
    flat, parents = pc.list_flatten(pairs), np.arange(len(pairs)).repeat(_lengths(pairs))
    keys, found = flat.field("key").cast(pa.string()), {}
    for key in pc.unique(keys).drop_null().to_pylist():
        if could_play_a_role([f"{name}.{key}"], columns):
            chosen = np.flatnonzero(pc.equal(keys, key).fill_null(False))
            values = flat.field("value").take(chosen)
            if pa.types.is_struct(values.type):
                values = pc.coalesce(*(member.cast(pa.string()) for member in values.flatten()))
            places = np.full(len(pairs), -1)
            places[parents[chosen]] = np.arange(len(chosen))
            found[key] = values.take(pa.array(places, mask=places < 0))
    return found


def _is_list(column: pa.Array | pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _members(lists: pa.ChunkedArray) -> list[pa.Field]:
    return list(lists.type.value_type) if pa.types.is_struct(lists.type.value_type) else []


def _lengths(lists: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists).fill_null(0), dtype=np.int64)
