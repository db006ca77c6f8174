"""Find where a table's rows begin, and what its columns are called."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mtaw.data.config import DataConfig
from mtaw.data.reading.columns import (
    ProductColumns,
    Roles,
    find_roles,
    missing_roles,
    require_roles,
)
from mtaw.data.reading.files import LogFile

SEARCHED_LINES = 50
# Public logs that come without a header, by what a row looks like with commas between its fields.
KNOWN_LAYOUTS = {
    r"\d+,[\d-]{10}T[\d:.]{12}Z,\d{9,10},\w+": ["session_id", "timestamp", "item_id", "category"],
    r"\d+,\d+,\d+,(pv|cart|fav|buy),\d+": ["user_id", "item_id", "category", "event", "timestamp"],
}
_ADVICE = (
    " If it has no header, name all its columns in order, as in "
    "--params 'data.column_names:[session_id,item_id,timestamp]'. If its fields are not "
    "separated by commas, semicolons, tabs or bars, set data.separator."
)

Splittings = Mapping[str, Sequence[list[str]]]  # the first lines' fields, by possible separator


@dataclass(frozen=True)
class Header:
    lines: int  # the number of title and header lines above the first row
    separator: str
    names: list[str]
    roles: Roles


def find_header(file: LogFile, splittings: Splittings, config: DataConfig) -> Header:
    def candidate(number: int, separator: str, names: list[str]) -> Header:
        roles = find_roles(
            [*names, *(n for n in file.partitions if n not in names)], config.columns
        )
        return Header(number, separator, names, roles)

    firsts = (candidate(1, separator, lines[0]) for separator, lines in splittings.items())
    candidates = [
        first
        for first in firsts
        # One cell alone may be a title, such as "Product".
        if not missing_roles(first.roles, config.columns) and sum(map(bool, first.names)) > 1
    ] or [
        candidate(number, separator, names)
        for separator, lines in splittings.items()
        for number, names in enumerate(lines[:SEARCHED_LINES], start=1)
    ]
    header = max(
        candidates,
        key=lambda found: (
            not missing_roles(found.roles, config.columns),
            len(found.roles),
            min(3, sum(map(bool, found.names))),  # a title line fills fewer cells than a header
            -found.lines,
        ),
    )
    if missing_roles(header.roles, config.columns):
        layout = _layout_without_header(splittings, config)
        header = candidate(0, *layout) if layout else header
    require_roles(file.name, header.names, header.roles, config.columns, _ADVICE)
    return header


def _layout_without_header(
    splittings: Splittings, config: DataConfig
) -> tuple[str, list[str]] | None:
    if isinstance(config.columns, ProductColumns):
        return None
    layouts = {".+": config.column_names} if config.column_names else KNOWN_LAYOUTS
    for pattern, names in layouts.items():
        for separator, lines in splittings.items():
            filled = [fields for fields in lines if any(fields)]
            fitting = [
                fields
                for fields in filled
                if len(fields) == len(names) and re.fullmatch(pattern, ",".join(fields))
            ]
            if len(fitting) > len(filled) / 2:
                return separator, names
    return None
