"""What became of the rows that were read."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.reading.columns import Roles
from mtaw.data.reading.events import EMPTY, UNREADABLE
from mtaw.data.reading.rows import BadRow, Rows
from mtaw.errors import UserError

EXAMPLES_PER_REASON = 3
ALWAYS_TOLERATED_ROWS = 2  # allows a footer or a cut-off last line, even in a short file
ESCAPE_ADVICE = "A backslash seems to escape its quotation marks: set data.escape to \\."


@dataclass
class Tally:
    """Counts of the kept and dropped rows of one or more files."""

    events: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    examples: dict[str, list[str]] = field(default_factory=dict)  # by reason
    event_types: Counter[str] = field(default_factory=Counter)
    roles: list[Roles] = field(default_factory=list)  # each different choice of columns
    spare_columns: dict[str, None] = field(default_factory=dict)  # unused, and mostly filled
    item_columns: set[str] = field(default_factory=set)  # those that may describe the item
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, rows: Rows, dropped: dict[str, np.ndarray]) -> "Tally":
        """Tally one batch. `dropped` has the positions of the dropped rows, by reason."""
        tally = cls(len(rows.lines) - sum(map(len, dropped.values())), roles=[rows.roles])
        tally.notes += [rows.note] if rows.note else []
        for bad in rows.broken:
            tally.dropped[bad.reason] += 1
            tally._cite(rows.file, bad)
        for reason, places in dropped.items():
            if len(places) and reason != EMPTY:
                tally.dropped[reason] = len(places)
                for place in places[:EXAMPLES_PER_REASON].tolist():
                    tally._cite(
                        rows.file, BadRow(int(rows.lines[place]), reason, _shown(rows, place))
                    )
        return tally

    @property
    def rows(self) -> int:
        return self.events + self.dropped.total()

    @property
    def unreadable(self) -> int:
        return sum(self.dropped[reason] for reason in UNREADABLE)

    def add(self, other: "Tally") -> None:
        self.events += other.events
        self.dropped.update(other.dropped)
        if other.event_types:
            both = self.event_types + other.event_types
            self.event_types = Counter(dict(both.most_common(1000)))
        self.roles += [roles for roles in other.roles if roles not in self.roles]
        self.spare_columns |= other.spare_columns
        self.item_columns |= other.item_columns
        self.notes += other.notes
        for reason, examples in other.examples.items():
            self.examples[reason] = (self.examples.get(reason, []) + examples)[:EXAMPLES_PER_REASON]

    def refuse_if_often_unreadable(self, file: str, allowed_share: float) -> None:
        tolerated = max(ALWAYS_TOLERATED_ROWS, allowed_share * self.rows) if allowed_share else 0
        if self.unreadable > tolerated:
            causes = "\n".join(
                "\n  ".join([f"{reason}: {self.dropped[reason]:,}", *self.examples[reason]])
                for reason in UNREADABLE
                if self.dropped[reason]
            )
            raise UserError(
                f"{self.unreadable:,} of the {self.rows:,} rows read from {file} are unreadable, "
                f"more than the {100 * allowed_share:g}% allowed (data.max_unreadable_share).\n"
                + causes
                + (f"\n{ESCAPE_ADVICE}" if '\\"' in causes else "")
            )

    def _cite(self, file: str, bad: BadRow) -> None:
        if len(examples := self.examples.setdefault(bad.reason, [])) < EXAMPLES_PER_REASON:
            examples.append(f"{file}, line {bad.line}: {bad.text[:200]!r}")


def spare_columns(rows: Rows) -> dict[str, None]:
    """The unused columns that could hold an id, and are filled in nine rows of ten."""
    spare: dict[str, None] = {}
    for name, column in zip(rows.fields.column_names, rows.fields.columns, strict=True):
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        if name not in rows.roles.values() and (is_text or pa.types.is_integer(column.type)):
            sample = column.slice(0, 1000).cast(pa.string())
            if (pc.sum(pc.not_equal(sample, "")).as_py() or 0) >= 0.9 * len(sample) > 0:
                spare[name] = None
    return spare


def _shown(rows: Rows, place: int) -> str:
    names = [name for name in rows.roles.values() if name in rows.fields.column_names]
    values = (rows.fields[name][place].as_py() for name in names)
    return ", ".join(f"{n}={'' if v is None else v}" for n, v in zip(names, values, strict=True))
