"""Turn a product table's columns into text while it is read, and then into typed attributes."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.account import Account
from mtaw.data.catalogue import IN_STOCK, ITEM, Catalogue, Kind
from mtaw.data.config import AttributesConfig, as_list
from mtaw.data.ids import ITEM_PLACEHOLDERS
from mtaw.data.reading import fields
from mtaw.data.reading.amounts import as_numbers
from mtaw.data.reading.columns import is_among, plain_name
from mtaw.data.reading.kinds import LIST_MARK, infer_kind, path_separator, sample_of, tag_separator
from mtaw.data.reading.stock import with_in_stock
from mtaw.data.reading.text_lists import as_lists
from mtaw.errors import UserError

# The key under `data.attributes` that names each kind's columns.
KEYS: dict[Kind, str] = {
    "category": "categories",
    "path": "paths",
    "tags": "tags",
    "number": "numbers",
    "text": "text",
}
_NO_ATTRIBUTE = r"\W*|Unnamed: \d+|\(.*\)"  # an index that pandas saved, or the reader's own column


def as_text_table(ids: pa.Array, others: pa.Table, names: dict[str, str]) -> pa.Table:
    """`item` and the other columns as text, so that batches of any files can be joined.

    `names` gathers the first spelling of each plain name, which later files then take.
    """
    columns, taken = {ITEM: ids}, {ITEM}
    for written, column in zip(others.column_names, others.columns, strict=True):
        if re.fullmatch(_NO_ATTRIBUTE, written) or (text := _as_text(column)) is None:
            continue
        name, number = written, 1
        while plain_name(name) in taken:
            name = f"{written}_{(number := number + 1)}"
        taken.add(plain_name(name))
        columns[names.setdefault(plain_name(name), name)] = text
    return pa.table(columns)


def _as_text(column: pa.ChunkedArray) -> pa.Array | None:
    """None for what no text can stand for, such as images or lists of objects."""
    values = column.combine_chunks()
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if isinstance(values.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            return _joined(values)
        return fields.without_placeholders(fields.as_text(values, is_id=False), ITEM_PLACEHOLDERS)
    return None


def _joined(lists: pa.Array) -> pa.Array:
    texts = lists.cast(pa.list_(pa.string()))
    joined = pc.binary_join(_without_blanks(texts), LIST_MARK)
    return pc.binary_join_element_wise("", joined, LIST_MARK)


def typed(
    texts: pa.Table, config: AttributesConfig, like: Catalogue | None, account: Account
) -> Catalogue:
    """Give each column its kind: that in `like`, the one that the user chose, or one inferred."""
    spelling = {plain_name(name): name for name in like.table.column_names} if like else {}
    columns = {
        spelling.get(plain_name(name), name): _with_lists(texts[name])
        for name in texts.column_names[1:]
        if not is_among(name, config.ignore)
    }
    chosen = _chosen_kinds(config, texts.column_names[1:]) if like is None else like.kinds
    table, kinds = {ITEM: texts[ITEM].combine_chunks()}, {}
    for name, text in with_in_stock(columns, account).items():
        if name == IN_STOCK:
            table[name] = text
            continue
        kind, is_learnt = (chosen[name], True) if name in chosen else infer_kind(name, text)
        table[name] = _converted(name, text, kind, account)
        if name in chosen or (is_learnt and like is None):
            kinds[name] = kind
    if like and (
        kept := [name for name in like.table.column_names if name not in {*table, IN_STOCK}]
    ):
        account.note(f"This table lacks {kept}, so the products keep their earlier values there.")
        rows = pc.index_in(table[ITEM], like.table[ITEM].combine_chunks())
        table |= {name: like.table[name].take(rows) for name in kept}
        kinds |= like.kinds
    by_kind = {key: [n for n in kinds if kinds[n] == kind] for kind, key in KEYS.items()}
    by_kind["only to filter by"] = [name for name in list(table)[1:] if name not in kinds]
    listed = "; ".join(f"{key}: {', '.join(names)}" for key, names in by_kind.items() if names)
    account.note(f"Product attributes (data.attributes): {listed or 'none'}.")
    return Catalogue(pa.table(table), {name: kinds[name] for name in like.kinds} if like else kinds)


def _chosen_kinds(config: AttributesConfig, names: list[str]) -> dict[str, Kind]:
    chosen: dict[str, Kind] = {}
    by_plain_name = {plain_name(name): name for name in names}
    for kind, key in KEYS.items():
        for given in as_list(getattr(config, key)):
            if not (name := by_plain_name.get(plain_name(given))):
                raise UserError(
                    f"data.attributes.{key}: the products have no attribute {given!r}, "
                    f"only {names[:50]}."
                )
            if chosen.setdefault(name, kind) != kind or is_among(name, config.ignore):
                raise UserError(f"data.attributes names {given!r} under two keys. Choose one.")
    return chosen


def _with_lists(text: pa.ChunkedArray) -> pa.Array:
    """Parse lists that were written in brackets, such as ["red", "blue"]."""
    values = text.combine_chunks()
    sample = sample_of(values)
    if pc.match_substring_regex(sample, r"^(\[.*\]|\{.*\})$").true_count > len(sample) / 2:
        with suppress(UserError):  # objects stay text
            if pa.types.is_list((lists := as_lists(pa.chunked_array([values]), "")).type):
                return pc.if_else(pc.starts_with(values, LIST_MARK), values, _joined(lists))
    return values


def _converted(name: str, text: pa.Array, kind: Kind, account: Account) -> pa.Array:
    if kind == "number":
        numbers, guessed = as_numbers(text)
        if guessed:
            read_as = numbers[pc.index(text, guessed).as_py()].as_py()
            account.note(f"In {name!r}, {guessed!r} is read as {read_as:g}.")
        if len(lost := text.filter(numbers.is_null()).drop_null()):
            example = lost[0].as_py()[:40]
            account.note(f"Values of {name!r} that are no number: {len(lost):,}, as {example!r}.")
        return numbers
    if kind in ("path", "tags"):
        sample = sample_of(text)
        mark = tag_separator(sample) if kind == "tags" else path_separator(sample) or LIST_MARK
        marked = pc.if_else(
            pc.starts_with(text, LIST_MARK), text, pc.replace_substring(text, mark, LIST_MARK)
        )
        return _without_blanks(pc.split_pattern(marked, LIST_MARK))
    if pc.starts_with(text, LIST_MARK).true_count:
        text = pc.replace_substring(pc.utf8_ltrim(text, LIST_MARK), LIST_MARK, ", ")
    return (
        text if kind == "text" else fields.as_ids(text, frozenset(), np.zeros(len(text), dtype=int))
    )


def _without_blanks(lists: pa.Array) -> pa.Array:
    """Trim the elements and drop the empty ones. A list that is left with none is null."""
    elements = fields.as_text(pc.list_flatten(lists), is_id=False)
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    offsets = np.r_[0, np.cumsum(elements.is_valid())][np.r_[0, lengths.cumsum()]]
    is_empty = pa.array(np.diff(offsets) == 0)
    return pa.ListArray.from_arrays(offsets.astype(np.int32), elements.drop_null(), mask=is_empty)
