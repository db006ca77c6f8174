"""Convert columns of any type to clean text, and detect values that are not usable ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.ids import MAX_ID_CHARACTERS
from mtaw.data.reading.batch_sql import evaluate
from mtaw.data.reading.rows import bytes_of

# pandas writes 101 as 101.0 if the column has missing values. Over 15 digits, such ids are rounded.
_WHOLE_NUMBER, _ZERO_FRACTION = r"^-?(0|[1-9]\d*)([.,]0*)?$", r"^(-?\d{1,15})[.,]0*$"
_ROUNDED = r"^\d([.,]\d+)?[Ee]\+\d\d$|^[1-9]\d{15,}\.0$"


def as_text(column: pa.Array, *, is_id: bool) -> pa.Array:
    """Convert to trimmed text, null where empty. Raises `ArrowInvalid` for an inexact id."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        column = _from_floats(pc.if_else(pc.is_nan(column), None, column), is_id)
    elif pa.types.is_decimal(column.type) and is_id:
        column = column.cast(pa.decimal256(76, 0))
    elif column.type in (pa.uuid(), pa.binary(16)):
        uuids = column if column.type == pa.uuid() else pa.uuid().wrap_array(column)
        column = evaluate("id::VARCHAR", {"id": uuids})
    text = column.cast(pa.string())
    if (bytes_of(text).view(np.int8) <= ord(" ")).any():  # any whitespace or non-ASCII byte
        text = pc.utf8_trim_whitespace(text)
    return _without(text, pc.equal(pc.binary_length(text), 0))


def as_ids(text: pa.Array, placeholders: frozenset[str], files: np.ndarray) -> pa.Array:
    """Turn placeholders into nulls, and 101.0 into 101 in files whose ids are all whole numbers.

    `files` is the index of each row's file.
    """
    text = without_placeholders(text, placeholders)
    if not ((bytes_of(text) | 2) == ord(".")).any():  # matches both "." and ","
        return text
    is_other = np.asarray(pc.invert(pc.match_substring_regex(text, _WHOLE_NUMBER)).fill_null(False))
    is_in_numbers = np.bincount(files, is_other)[files] == 0
    if not is_in_numbers.any():
        return text
    whole = pc.replace_substring_regex(text, _ZERO_FRACTION, r"\1")
    return without_placeholders(pc.if_else(is_in_numbers, whole, text), placeholders)


def is_rounded(ids: pa.Array) -> np.ndarray:
    marks = bytes_of(ids)
    if not ((marks == ord("+")) | (marks == ord("."))).any():
        return np.zeros(len(ids), dtype=bool)
    return np.asarray(pc.match_substring_regex(ids, _ROUNDED).fill_null(False))


def is_too_long(ids: pa.Array) -> np.ndarray:
    if (pc.max(pc.binary_length(ids)).as_py() or 0) <= MAX_ID_CHARACTERS:
        return np.zeros(len(ids), dtype=bool)
    return np.asarray(pc.greater(pc.utf8_length(ids), MAX_ID_CHARACTERS).fill_null(False))


def hash_of_unused(fields: pa.Table, used: set[str], *also: pa.Array) -> pa.Array:
    """Hash each row's unused columns, and the arrays in `also`, to find duplicate rows.

    Columns are sorted by name, as files differ in order. Unnamed and nested ones are skipped.
    """
    named = sorted(
        zip(fields.column_names, fields.columns, strict=True), key=lambda c: c[0].lower()
    )
    others = [_hashable(column) for name, column in named if name and name not in used]
    arrays = [*also, *(column for column in others if column is not None)]
    columns = {
        f"c{number}": array for number, array in enumerate(arrays or [pa.nulls(len(fields))])
    }
    return evaluate(f"(hash({', '.join(columns)}) >> 1)::BIGINT", columns)


def _hashable(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    kind, types = column.type, pa.types
    if types.is_string(kind) or types.is_integer(kind) or kind in (pa.float64(), pa.large_string()):
        return column
    if types.is_dictionary(kind):
        return _hashable(column.cast(kind.value_type))
    if types.is_decimal(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return column.cast(pa.string())
    return column if types.is_timestamp(kind) or kind == pa.uuid() else None


def _from_floats(numbers: pa.Array, is_id: bool) -> pa.Array:
    if is_id:
        whole = numbers.cast(pa.int64())
        whole.cast(numbers.type)  # raises if they are so large that digits may have been lost
        return whole
    if numbers.type != pa.float64():
        return numbers
    # Cast whole numbers to integers first: with an exponent they would look like rounded times.
    is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
    whole = pc.if_else(is_whole, numbers, None).cast(pa.int64(), safe=False)
    return pc.coalesce(whole.cast(pa.string()), numbers.cast(pa.string()))


def without_placeholders(ids: pa.Array, placeholders: frozenset[str]) -> pa.Array:
    lengths = pc.unique(pc.binary_length(ids)).to_pylist()
    if not (possible := [text for text in placeholders if len(text) in lengths]):
        return ids
    return _without(ids, pc.is_in(pc.ascii_lower(ids), pa.array(possible)))


def _without(text: pa.Array, is_gone: pa.Array) -> pa.Array:
    return pc.if_else(is_gone, None, text) if is_gone.true_count else text
