"""The last part of a run's row account: which kept rows became examples, and why others did not."""

from typing import Any

from mtaw.data.examples import Role
from mtaw.data.table import Table
from mtaw.data.units import format_time

NO_EXAMPLES = {
    Role.FIRST: "a session's first click",
    Role.REPEAT: "repeats of the current item",
    Role.SAME_STEP: "at the same time as the click before",
    Role.SHORT_PREFIX: "after too short a prefix (prefixes.min_clicks)",
    Role.EARLY: "moves made before the period began",
}


def account_for_examples(examples: Table, sessions: Table) -> dict[str, Any]:
    """Summarise one period, such as validation. `sessions` are its rows of the split table."""
    role = "role"
    if role not in examples.columns:
        role = f"if(is_target, {Role.TARGET}, if(position = 0, {Role.FIRST}, {Role.SHORT_PREFIX}))"
    counts = dict(Table(f"SELECT {role}, count(*) FROM {examples} GROUP BY 1").rows())
    count, *dates = Table(f"SELECT count(*), min(date), max(date) FROM {sessions}").first_row()
    # A published split has no times.
    first, last = (format_time(date)[:19] if any(dates) else None for date in dates)
    return {
        "sessions": count,
        "first": first,
        "last": last,
        "rows": sum(counts.values()),
        "no_examples": {text: counts[role] for role, text in NO_EXAMPLES.items() if role in counts},
        "examples": counts.get(Role.TARGET, 0),
    }
