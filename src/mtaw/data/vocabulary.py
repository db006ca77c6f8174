"""The map between a log's item ids and the rows of a model's item table."""

from mtaw.data.engine import Table, query
from mtaw.files import digest


def build_vocabulary(split_sessions: Table) -> Table:
    """Columns `item_index` and `item`, numbered from 0 as the items first appear in training.

    Items that only a published test file holds come last, sorted by id. Indices break ties
    between scores, so they must not reveal where in the test set an item occurs.
    """
    first_clicks = query(
        """SELECT item, min((session, position)) FILTER (split <> 'test') AS first_click
           FROM clicks GROUP BY item""",
        clicks=split_sessions,
    )
    return query(
        """SELECT (row_number() OVER (ORDER BY first_click NULLS LAST, item) - 1)::INTEGER
                  AS item_index, item FROM first_clicks ORDER BY item_index""",
        first_clicks=first_clicks,
    )


def item_ids(vocabulary: Table) -> list[str]:
    """The log's id for each item index."""
    return [item for (item,) in vocabulary.order("item_index").select("item").fetchall()]


def vocabulary_digest(vocabulary: Table) -> str:
    return digest(item_ids(vocabulary))
