"""What a live site would know around held-out examples: other sessions, types and histories.

A period's context has a row for each event in it, lone clicks too, and for its visitors' earlier
events. Under a published protocol it has no rows.

    row, item, event, time  as in the event table
    session, visitor        numbers; a visitor may be NULL
    is_live                 it is later than all that the scored model has learnt
"""

from mtaw.data.preparation.sessions import is_published
from mtaw.data.preparation.steps import steps_of
from mtaw.data.table import Table


def contexts(events: Table, clicks: Table, split: Table) -> tuple[Table, Table]:
    """Of validation, which holds nothing later than its own sessions, and of the test."""
    ends = dict(Table(f"SELECT split, max(date) FROM {split} GROUP BY split").rows())
    if "split" in clicks.columns:  # the test log is apart, and may overlap the other in time
        learnt, test = clicks.where("split = 'train'"), "split = 'test'"
    else:
        learnt, test = clicks, f"time > {ends['validation']}"
    learnt = learnt.where(f"time <= {ends['validation']}")
    return (
        context_of(events, learnt, split.where("split = 'validation'"), f"time > {ends['train']}"),
        context_of(events, clicks, split.where("split = 'test'"), test),
    )


def context_of(events: Table, clicks: Table, sessions: Table, is_live: str) -> Table:
    """`sessions` are the period's rows of the split, and `is_live` is a condition on `clicks`."""
    if is_published(clicks) or not steps_of(sessions):
        return Table("SELECT * FROM (SELECT CAST(0 AS BIGINT) AS row) WHERE false")
    visitor = "if(visitor IS NULL, NULL, hash(visitor)) AS visitor"
    of_events = Table(f"SELECT row, item, event, {visitor} FROM {events}")
    marked = Table(
        f"""SELECT row, session, visitor, item, event, time, {is_live} AS is_live,
                   is_scored IS NOT NULL AS is_scored
            FROM {clicks} JOIN {of_events} USING (row)
            LEFT JOIN (SELECT session, true AS is_scored FROM {sessions}) USING (session)"""
    )
    visitors = Table(f"SELECT DISTINCT visitor, true AS is_theirs FROM {marked} WHERE is_scored")
    return Table(
        f"""SELECT row, session, visitor, item, event, time, is_live
            FROM {marked} LEFT JOIN {visitors} USING (visitor)
            WHERE is_live OR is_scored OR is_theirs"""
    )
