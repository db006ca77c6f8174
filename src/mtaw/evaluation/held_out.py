"""Held-out examples, with the times and event types by which a report groups them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids


@dataclass(frozen=True)
class HeldOut:
    examples: Examples
    item_ids: list[str]  # the vocabulary's ids, followed by those of unknown items
    item_count: int  # the size of the vocabulary
    times: np.ndarray | None  # one for each target; None under a published protocol
    event_types: np.ndarray | None

    @classmethod
    def from_tables(cls, test: Table, vocabulary: Table, events: Table) -> Self:
        examples, count = Examples.from_tables(test), len(vocabulary.local())
        if not examples.are_moves:
            return cls(examples, all_item_ids(test, vocabulary), count, None, None)
        types = Table(f"SELECT row, event FROM {events}")
        targets = Table(
            f"""SELECT time, coalesce(event, '') AS event FROM {test.where("is_target")}
                JOIN {types} USING (row) ORDER BY session, position"""
        ).local()
        return cls(examples, all_item_ids(test, vocabulary), count, *targets.fetchnumpy().values())


def all_item_ids(test: Table, vocabulary: Table) -> list[str]:
    """The log's id for each index that the test examples may hold."""
    ids = item_ids(vocabulary)
    unknown = test.where(f"item_index >= {len(ids)}")
    indexed = dict(unknown.local().select("item_index, item").distinct().fetchall())
    return ids + [indexed.get(index, "") for index in range(len(ids), max(indexed, default=0) + 1)]
