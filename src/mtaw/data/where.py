"""The `where` filter: which products meet conditions on their attributes."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.catalogue import PATH_SEPARATORS, Catalogue
from mtaw.data.reading.columns import plain_name
from mtaw.errors import UserError

SPELLINGS = {
    True: ["true", "True", "TRUE", "yes", "Yes", "1"],
    False: ["false", "False", "FALSE", "no", "No", "0"],
}
_FORMS = 'Give a value, a list of values or, for numbers, a range such as {"min": 10, "max": 50}.'


def matches(catalogue: Catalogue, where: Mapping[str, Any]) -> np.ndarray:
    """For each row, whether it meets every condition. A missing value meets none."""
    known = _known(catalogue)
    if not isinstance(where, Mapping):
        raise UserError(f'where must be like {{"brand": "acme"}}, not {where!r:.80}. {known}')
    result = np.ones(len(catalogue), dtype=bool)
    for key, condition in where.items():
        name = attribute_named(catalogue, key, "where")
        try:
            result &= _meets(catalogue.table[name], condition, catalogue.kinds.get(name) == "path")
        except (ValueError, OverflowError) as error:
            raise UserError(
                f"where: {condition!r:.80} is no condition for {name}. {_FORMS} {known}"
            ) from error
    return result


def attribute_named(catalogue: Catalogue, key: Any, asker: str) -> str:
    """Its column. Letter case, spaces and punctuation are ignored."""
    if not len(catalogue):
        raise UserError(f"{asker} needs a product table (data.catalogue), and this model has none.")
    by_plain_name = {plain_name(name): name for name in catalogue.table.column_names}
    if not (name := by_plain_name.get(plain_name(str(key)[:1000]))):
        raise UserError(f"{asker}: there is no attribute {key!r:.80}. {_known(catalogue)}")
    return name


def _known(catalogue: Catalogue) -> str:
    return f"The attributes are: {', '.join(catalogue.table.column_names)}."


def _meets(column: pa.ChunkedArray, condition: Any, is_path: bool) -> np.ndarray:
    is_number = pa.types.is_floating(column.type)
    if isinstance(condition, Mapping):
        ends = {key: _number(end) for key, end in condition.items() if end is not None}
        low, high = ends.get("min", -math.inf), ends.get("max", math.inf)
        if not is_number or not ends or condition.keys() - {"min", "max"} or low > high:
            raise ValueError
        return (low <= (numbers := column.to_numpy())) & (numbers <= high)
    is_many = isinstance(condition, list | tuple | set | frozenset | np.ndarray)
    values = list(condition) if is_many else [condition]
    if is_number:
        return np.isin(column.to_numpy(), [_number(value) for value in values])
    texts = [text for value in values for text in _spellings(value)]
    if pa.types.is_boolean(column.type):  # `in_stock`, where a missing value counts as true
        if {*texts} - {*SPELLINGS[True], *SPELLINGS[False]}:
            raise ValueError
        wanted = [truth for truth, words in SPELLINGS.items() if {*words} & {*texts}]
        return np.isin(column.fill_null(True).to_numpy(), wanted)
    if not pa.types.is_list(column.type):
        return _is_in(column, texts)
    elements, found = pc.list_flatten(column), np.zeros(len(column), dtype=bool)
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    ends_of_rows = lengths.cumsum()
    found[ends_of_rows.searchsorted(np.flatnonzero(_is_in(elements, texts)), "right")] = True
    for levels in _leading_parts(texts) if is_path else ():
        rows = np.flatnonzero(lengths >= len(levels))
        for depth, level in enumerate(levels):
            rows = rows[_is_in(elements.take(ends_of_rows[rows] - lengths[rows] + depth), [level])]
        found[rows] = True
    return found


def _leading_parts(texts: list[str]) -> set[tuple[str, ...]]:
    """Each way to read these as paths, since the table's own separator is not kept."""
    splits = (text.split(mark) for text in texts for mark in PATH_SEPARATORS if mark in text)
    return {tuple(filter(None, map(str.strip, levels))) for levels in splits} - {()}


def _is_in(column: pa.ChunkedArray, texts: list[str]) -> np.ndarray:
    return pc.is_in(column, pa.array(texts, pa.string())).to_numpy()


def _number(value: Any) -> float:
    if isinstance(value, bool) or (not hasattr(value, "__float__") and not isinstance(value, str)):
        raise ValueError
    if math.isnan(number := float(value)):
        raise ValueError
    return number


def _spellings(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value.strip()]
    if isinstance(value, bool | np.bool_):
        return SPELLINGS[bool(value)]
    if isinstance(value, Integral):
        return [str(value)]
    if isinstance(value, Real):
        return [str(_number(value)).removesuffix(".0")]
    raise ValueError
