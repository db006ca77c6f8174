"""What makes one click the next step after another: a later time, or the log's own order."""

from mtaw.data.config import SessionsConfig
from mtaw.data.preparation.cleaning import has_seconds
from mtaw.data.preparation.selection import Selection
from mtaw.data.table import Table


def choose_steps(selection: Selection, config: SessionsConfig) -> str:
    """Return 'time', or 'order' if the times are too coarse to order a session's clicks."""
    if config.steps != "auto":
        return config.steps
    sessions, on_one_timestamp = Table(
        f"SELECT count(*), count_if(start = date) FROM {selection.sessions}"
    ).first_row()
    if not has_seconds(selection.clicks):
        cause = "The times have no seconds"
    elif 2 * on_one_timestamp > sessions:
        cause = "Most sessions lie on one timestamp, as in a log of orders"
    else:
        return "time"
    selection.account.note(f"{cause}, so {describe_order(selection.clicks)} (sessions.steps).")
    return "order"


def describe_order(clicks: Table) -> str:
    order = "the order column" if "place" in clicks.columns else "the file's order"
    return f"{order} defines a step"


def steps_of(split: Table) -> str | None:
    """The split's kind of step. It is None under a published protocol, which does not use steps."""
    return Table(f"SELECT steps FROM {split} LIMIT 1").first_row()[0]
