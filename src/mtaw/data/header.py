"""Find a delimited log's header line, its separator, and the role of each column."""

import csv
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from mtaw.data.config import ColumnsConfig
from mtaw.errors import UserError

SEPARATORS = ",;\t|"
SEARCHED_LINES = 50
MAX_LINE_CHARACTERS = 100_000
# In order of preference. Letter case, spaces and punctuation do not count.
USUAL_NAMES = {
    "item": ["item_id", "product_id", "sku", "item", "product"],
    "time": ["timestamp", "event_time", "datetime", "time", "ts", "event_date", "date"],
    "session": ["session_id", "user_session", "session"],
    "visitor": ["visitor_id", "user_id", "customer_id", "visitor", "user"],
    "order": ["timeframe"],
    "event": ["event_type", "event", "action_type", "action"],
}


@dataclass(frozen=True)
class Header:
    line: int  # counted from 1; a title may stand above it
    separator: str
    names: list[str]
    roles: dict[str, int]  # the column that plays each role of `USUAL_NAMES`

    def describe(self) -> str:
        return ", ".join(f"{role} = {self.names[column]!r}" for role, column in self.roles.items())


def find_header(path: Path, columns: ColumnsConfig, encoding: str) -> Header:
    """Of the first lines, split at each separator, the one that names most of the columns."""
    wanted = asdict(columns)
    candidates = [
        Header(number, separator, names, _assign_roles(names, wanted))
        for number, line in enumerate(_first_lines(path, encoding), start=1)
        if line.strip()
        for separator in SEPARATORS
        for names in csv.reader([line], delimiter=separator)
    ]
    if not candidates:
        raise UserError(f"{path} is empty.")
    header = max(candidates, key=lambda candidate: (len(candidate.roles), len(candidate.names) > 1))
    _require_roles(path, header, wanted)
    return header


def _first_lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding) as file:
        for _ in range(SEARCHED_LINES):
            yield file.readline(MAX_LINE_CHARACTERS).lstrip("\ufeff")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _assign_roles(names: list[str], wanted: dict[str, str | None]) -> dict[str, int]:
    plain_names = [_plain(name) for name in names]
    taken = {_plain(name) for name in wanted.values() if name}
    roles = {}
    for role, usual in USUAL_NAMES.items():
        given = wanted[role]
        choices = [given] if given else [name for name in usual if _plain(name) not in taken]
        found = [name for name in map(_plain, choices) if name in plain_names]
        if found:
            roles[role] = names.index(given) if given in names else plain_names.index(found[0])
    return roles


def _require_roles(path: Path, header: Header, wanted: dict[str, str | None]) -> None:
    required = ["item", "time"] if "visitor" in header.roles else ["item", "time", "session"]
    missing = [
        role for role in wanted if (role in required or wanted[role]) and role not in header.roles
    ]
    if missing:
        what = ", ".join(f"{role} {wanted[role]!r}" if wanted[role] else role for role in missing)
        fix = ",".join(f"data.columns.{role}:<name>" for role in missing)
        raise UserError(
            f"{path.name} has no column for: {what}. Line {header.line} names the columns "
            f"{[name[:40] for name in header.names[:30]]}. A log needs a header line, with "
            f"commas, semicolons, tabs or bars between the names. Choose with --params {fix}"
        )
    for role, column in header.roles.items():
        if header.names.count(header.names[column]) > 1:
            raise UserError(
                f"{path.name} has several columns named {header.names[column]!r}, "
                f"so its {role} is unclear. Rename all but one."
            )
