"""Find where a table's rows begin, and what its columns are called."""

import re
from dataclasses import dataclass

from mtaw.data.config import DataConfig
from mtaw.data.reading.columns import Roles, find_roles, missing_roles, require_roles

SEARCHED_LINES = 50
# Public logs that come without a header, by what a row looks like with commas between its fields.
KNOWN_LAYOUTS = {
    r"\d+,[\d-]{10}T[\d:.]{12}Z,\d{9,10},\w+": ["session_id", "timestamp", "item_id", "category"],
    r"\d+,\d+,\d+,(pv|cart|fav|buy),\d+": ["user_id", "item_id", "category", "event", "timestamp"],
}
_ADVICE = (
    " If it has no header, name all its columns in order, as in "
    "--params 'data.column_names:[session_id,item_id,timestamp]'. Fields must be separated by "
    "commas, semicolons, tabs or bars."
)


@dataclass(frozen=True)
class Header:
    lines: int  # above the first row: the header, if there is one, and any title
    separator: str
    names: list[str]
    roles: Roles


def find_header(file: str, splittings: dict[str, list[list[str]]], config: DataConfig) -> Header:
    """`splittings` holds the first lines' fields, for each separator that the file might use."""
    candidates = [
        Header(number, separator, names, find_roles(names, config.columns))
        for separator, lines in splittings.items()
        for number, names in enumerate(lines[:SEARCHED_LINES], start=1)
    ]
    header = max(
        candidates,
        key=lambda found: (
            not missing_roles(found.roles, config.columns),
            len(found.roles),
            min(3, sum(map(bool, found.names))),  # a title has fewer
            -found.lines,
        ),
    )
    if missing_roles(header.roles, config.columns):
        header = _without_header(splittings, config) or header
    require_roles(file, header.names, header.roles, config.columns, _ADVICE)
    return header


def _without_header(splittings: dict[str, list[list[str]]], config: DataConfig) -> Header | None:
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
                return Header(0, separator, names, find_roles(names, config.columns))
    return None
