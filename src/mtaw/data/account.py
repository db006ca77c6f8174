"""Where a log's rows went: each filter says what it removed, and gives examples."""

import logging
from dataclasses import asdict, dataclass, field
from typing import Any

from mtaw.data.table import Table
from mtaw.data.units import format_time
from mtaw.errors import UserError

logger = logging.getLogger(__name__)


@dataclass
class Removal:
    reason: str
    rows: int = 0
    examples: list[str] = field(default_factory=list)
    example_rows: list[int] = field(default_factory=list)  # row numbers that `explain` cites


@dataclass
class Account:
    """The rows that one stage removed, and notes on what it decided or noticed in the data."""

    left: int
    removals: list[Removal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    quiet: bool = False  # logs nothing
    may_empty: bool = False  # if not, a stage that leaves no row is an error
    settled: dict[str, Any] = field(default_factory=dict)  # settings inferred from the data
    item_columns: list[str] = field(default_factory=list)  # a log's, that may describe its items

    def remove(self, reason: str, removed: Table, *, weight: str = "1") -> int:
        """Record the removal of these rows. `weight` is SQL for the number of clicks in each."""
        count, first, last = Table(
            f"SELECT coalesce(sum({weight}), 0), min(row), max(row) FROM {removed}"
        ).first_row()
        self.record(Removal(reason, count, [], sorted({first, last} - {None})))
        return count

    def record(self, removal: Removal) -> None:
        self.removals.append(removal)
        self.left -= removal.rows
        if removal.rows:
            self._log(f"Dropped {removal.rows:,}, leaving {self.left:,}: {removal.reason}")
        for example in removal.examples[:1]:
            self._log(f"  such as {example}")
        if not self.left and not self.may_empty:
            raise UserError(f"No clicks are left after removing {removal.reason}.")

    def keep(self, clicks: Table, condition: str, *, removes: str) -> Table:
        """Keep the clicks for which `condition` is true, and record the others as removed."""
        count = self.remove(removes, clicks.where(f"NOT coalesce({condition}, false)"))
        return clicks.where(condition) if count else clicks

    def note(self, text: str) -> None:
        self._log(text)
        self.notes.append(text)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def _log(self, text: str) -> None:
        if not self.quiet:
            logger.info("%s", text)


def explain(events: Table, *stages: dict[str, Any]) -> dict[str, Any]:
    """Merge the stages' accounts, and cite each example row by file, line and content."""
    removals = [Removal(**removal) for stage in stages for removal in stage["removals"]]
    described = _describe(events, [row for removal in removals for row in removal.example_rows])
    kept = stages[-1]["left"]
    left = read = kept + sum(removal.rows for removal in removals)
    dropped = []
    for removal in removals:
        left -= removal.rows
        examples = removal.examples + [described[row] for row in removal.example_rows]
        dropped.append(
            {"reason": removal.reason, "rows": removal.rows, "left": left, "examples": examples}
        )
    notes = [note for stage in stages for note in stage["notes"]]
    return {"read": read, "kept": kept, "dropped": dropped, "notes": notes}


def _describe(events: Table, rows: list[int]) -> dict[int, str]:
    if "file" not in events.columns:  # a published split
        return {row: f"click {row + 1:,}" for row in rows}
    if not rows:
        return {}
    found = Table(
        f"""SELECT row, file, line, session, visitor, item, time FROM {events}
            WHERE row IN ({", ".join(map(str, rows))})"""
    )
    return {
        row: f"{file}, line {line}: item {item[:80]!r} at {format_time(time)}, "
        + (f"session {session[:80]!r}" if session else f"visitor {visitor[:80]!r}")
        for row, file, line, session, visitor, item, time in found.rows()
    }
