"""The map between a log's item ids and the rows of a model's item table."""

import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.data.engines.engine import scratch_path
from mtaw.data.preparation.sessions import order_of
from mtaw.data.table import Table
from mtaw.files import digest


def training_items(clicks: Table, sessions: Table) -> Table:
    """Each `item_key` seen before the test period, with its oldest `session` and its `number`."""
    training = Table(f"SELECT session, number FROM {sessions} WHERE split <> 'test'")
    return Table(
        f"""SELECT item_key, min(number) AS number, min_by(session, number) AS session
            FROM {clicks} JOIN {training} USING (session) GROUP BY item_key"""
    ).materialize()


def with_test_items(catalogue: Table, items: Table) -> Table:
    """Add the items that occur only in a published test file, as they count in its catalogue."""
    return Table(
        f"SELECT item_key, number, session FROM {items} LEFT JOIN {catalogue} USING (item_key)"
    )


def build_vocabulary(catalogue: Table, clicks: Table, items: Table) -> Table:
    """`item_index`, `item` and `item_key`, indexed from 0 as the items first appear in training.

    Items that training lacks come last, sorted by id. Indices break ties between scores, so they
    must not reveal where in the test set an item occurs.
    """
    order = order_of(clicks)
    in_oldest = Table(f"SELECT * FROM {clicks} SEMI JOIN {catalogue} USING (item_key, session)")
    first_clicks = Table(
        f"""SELECT item_key, number, {order},
                   row_number() OVER (PARTITION BY item_key ORDER BY {order}) AS repeat
            FROM {catalogue} LEFT JOIN {in_oldest} USING (item_key, session)"""
    )
    return Table(
        f"""SELECT CAST(row_number() OVER (ORDER BY number NULLS LAST, {order}, item) - 1
                        AS INTEGER) AS item_index, item, item_key
            FROM {first_clicks} JOIN {items} USING (item_key)
            WHERE repeat = 1 ORDER BY item_index"""
    )


def saved_vocabulary(ids: list[str], items: Table) -> Table:
    """A saved model's vocabulary. An item that is not in this log has a NULL `item_key`."""
    path = scratch_path(".parquet")
    pq.write_table(
        pa.table({"item_index": pa.array(range(len(ids)), pa.int32()), "item": ids}), path
    )
    return Table(
        f"SELECT item_index, item, item_key FROM {Table.read(path)} LEFT JOIN {items} USING (item)"
    ).materialize()


def in_saved_order(vocabulary: Table, saved: Table) -> Table:
    """Renumber the vocabulary: the saved model's items first, in its order, and then new ones."""
    index = "row_number() OVER (ORDER BY saved_index NULLS LAST, item_index) - 1"
    return Table(
        f"""SELECT CAST({index} AS INTEGER) AS item_index, item, item_key FROM {vocabulary}
            LEFT JOIN (SELECT item, item_index AS saved_index FROM {saved}) USING (item)"""
    )


def item_ids(vocabulary: Table) -> list[str]:
    """The log's id for each item index."""
    return [item for (item,) in vocabulary.local().order("item_index").select("item").fetchall()]


def vocabulary_digest(vocabulary: Table) -> str:
    return digest(item_ids(vocabulary))
