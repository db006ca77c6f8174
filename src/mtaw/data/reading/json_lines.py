"""JSON Lines: an event a line or, as OTTO has it, a session a line with a list of its events."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import IO, Any

import numpy as np

from mtaw.data.config import ColumnsConfig, DataConfig
from mtaw.data.reading.columns import Roles, find_roles, require_roles
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.rows import CUT_OFF, MALFORMED, ROWS_PER_BATCH, BadRow, Rows, text_table
from mtaw.errors import UserError

MAX_LINE_CHARACTERS = 200_000_000
MAX_KEYS = 1000
# Numbers stay text, so that a long id keeps all its digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)

Event = dict[str, str | None]


def read_json_lines(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    names: dict[str, None] = {}
    roles: Roles = {}
    with file.open_text(config.encoding) as text:
        for events, lines, broken in _batches(file.name, text, config.columns):
            for keys in dict.fromkeys(map(tuple, events)):
                names.update(dict.fromkeys(keys))
            if len(names) > MAX_KEYS:
                raise UserError(f"{file.name} has more than {MAX_KEYS:,} different keys.")
            if broken and not names:
                raise UserError(
                    f"{file.name} is not JSON Lines, which has one whole object on each line. "
                    f"Line {broken[0].line} is {broken[0].text[:60]!r}."
                )
            if names:
                # A key that first appears late may fill a role, but takes none from another.
                roles = find_roles(list(names), config.columns) | roles
                require_roles(file.name, list(names), roles, config.columns)
                fields = text_table(list(names), [[*map(event.get, names)] for event in events])
                yield Rows(file.name, fields, roles, np.array(lines, dtype=np.int64), broken)


def _batches(
    file: str, text: IO[str], columns: ColumnsConfig
) -> Iterator[tuple[list[Event], list[int], list[BadRow]]]:
    events: list[Event] = []
    lines: list[int] = []
    broken: list[BadRow] = []
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), start=1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise UserError(f"Line {number} of {file} has over {len(line):,} characters.")
        if not line.strip():
            continue
        try:
            found = _events_in(_DECODER.decode(line), columns)
        except (ValueError, RecursionError):
            reason = MALFORMED if line[-1] in "\r\n" else CUT_OFF
            broken.append(BadRow(number, reason, line[:200].strip()))
        else:
            events += found
            lines += [number] * len(found)
        if len(events) + len(broken) >= ROWS_PER_BATCH:
            yield events, lines, broken
            events, lines, broken = [], [], []
    yield events, lines, broken


def _events_in(record: Any, columns: ColumnsConfig) -> list[Event]:
    if not isinstance(record, dict):
        raise ValueError("not an object")
    for key, value in record.items():
        if isinstance(value, list) and all(isinstance(element, dict) for element in value):
            shared = _flatten({name: other for name, other in record.items() if name != key})
            nested = [_flatten(element) for element in value]
            has_items = any(_has_item(tuple(event), columns) for event in nested)
            if has_items and not _has_item(tuple(shared), columns):
                return [shared | event for event in nested]
    return [_flatten(record)]


@lru_cache(maxsize=1024)
def _has_item(keys: tuple[str, ...], columns: ColumnsConfig) -> bool:
    return "item" in find_roles(list(keys), columns)


def _flatten(record: dict[str, Any]) -> Event:
    """
    >>> _flatten({"user": {"id": "7"}, "new": True})
    {'user.id': '7', 'new': 'true'}
    """
    flat: Event = {}
    for key, value in record.items():
        if value is None or isinstance(value, str):
            flat[key] = value
        elif isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in _flatten(value).items()}
        else:
            flat[key] = json.dumps(value)
    return flat
