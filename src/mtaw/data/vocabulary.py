"""The map between a log's item ids and the rows of a model's item table."""

from mtaw.data.table import Table
from mtaw.files import digest


def training_items(clicks: Table, sessions: Table) -> Table:
    """Each `item` in training, with the `session` and `number` of its oldest session."""
    training = Table(f"SELECT session, number FROM {sessions} WHERE split = 'train'")
    return Table(
        f"""SELECT item, min(number) AS number, min_by(session, number) AS session
            FROM {clicks} JOIN {training} USING (session) GROUP BY item"""
    ).materialize()


def with_test_items(items: Table, clicks: Table) -> Table:
    """Items that only a published test file holds belong to its catalogue."""
    return Table(
        f"SELECT * FROM (SELECT DISTINCT item FROM {clicks}) LEFT JOIN {items} USING (item)"
    )


def build_vocabulary(items: Table, clicks: Table) -> Table:
    """Columns `item_index` and `item`, numbered from 0 as the items first appear in training.

    Items that training lacks come last, sorted by id. Indices break ties between scores, so they
    must not reveal where in the test set an item occurs.
    """
    first_clicks = Table(
        f"""SELECT item, number, place, row,
                   row_number() OVER (PARTITION BY item ORDER BY place, row) AS repeat
            FROM {items} LEFT JOIN (SELECT * FROM {clicks} SEMI JOIN {items} USING (item, session))
            USING (item, session)"""
    )
    return Table(
        f"""SELECT CAST(row_number() OVER (ORDER BY number NULLS LAST, place, row, item) - 1
                        AS INTEGER) AS item_index, item
            FROM {first_clicks} WHERE repeat = 1 ORDER BY item_index"""
    )


def item_ids(vocabulary: Table) -> list[str]:
    """The log's id for each item index."""
    return [item for (item,) in vocabulary.local().order("item_index").select("item").fetchall()]


def vocabulary_digest(vocabulary: Table) -> str:
    return digest(item_ids(vocabulary))
