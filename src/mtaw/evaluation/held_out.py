"""Held-out examples, with all that a live site would know when it is asked for their lists."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from mtaw.data.catalogue import Catalogue
from mtaw.data.events import Events, event_type
from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.data.schema import MAX_HISTORY_CLICKS
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class HeldOut:
    examples: Examples
    item_ids: list[str]  # the vocabulary's ids, then the product table's others, then the log's
    item_count: int  # the size of the vocabulary
    products: Products
    # For the report, one for each target; None under a published protocol.
    times: np.ndarray | None = None
    event_types: np.ndarray | None = None

    @classmethod
    def from_tables(
        cls, table: Table, context: Table, vocabulary: Table, catalogue: Catalogue
    ) -> Self:
        """`context` is as `mtaw.data.preparation.context` makes it."""
        import pandas as pd

        learnt = item_ids(vocabulary)
        products, examples = Products.of(learnt, catalogue), Examples.from_tables(table)
        clicks = table.local().order("session, position").select("row, item").df()
        events = context.local().order("time, row").df() if examples.are_moves else clicks
        others = pd.Index(events["item"].unique()).difference(products.ids)
        ids = pd.Index([*products.ids, *others])
        examples = replace(examples, clicks=ids.get_indexer(clicks["item"])).with_products(products)
        if not examples.are_moves or not len(examples):
            return cls(examples, list(ids), len(learnt), products)

        events["item"], events["event"] = (
            ids.get_indexer(events["item"]),
            events["event"].fillna(""),
        )
        own = pd.Index(events["row"]).get_indexer(clicks["row"])
        names, times = events["event"].to_numpy()[own], examples.columns["time"]
        # Where an order column overrules the times, no lookup may reach the session's later clicks.
        sessions = events["session"].to_numpy()[own]
        earliest = pd.Series(times[::-1]).groupby(sessions[::-1]).cummin().to_numpy()[::-1]
        live = events[events["is_live"]]
        live_sessions = live["session"].factorize()[0]
        examples = replace(
            examples,
            columns={"time": earliest, "type": np.fromiter(map(event_type, names), np.int64)},
            histories=_histories(events, own[examples.ends - examples.lengths]),
            live_events=Events(live["item"].to_numpy(), live_sessions, live["time"].to_numpy()),
        )
        ends = examples.ends
        return cls(examples, list(ids), len(learnt), products, times[ends], names[ends])


def selection_data(
    train: Table, validation: Table, context: Table, vocabulary: Table, catalogue: Catalogue
) -> tuple[int, Examples, Examples]:
    """The number of items, and the examples to train on and to validate on."""
    held_out = HeldOut.from_tables(validation, context, vocabulary, catalogue)
    learnt = Examples.from_tables(train).with_products(held_out.products)
    return held_out.item_count, learnt, held_out.examples


def _histories(events: "pd.DataFrame", first_clicks: np.ndarray) -> Examples:
    """Of the sessions that begin with these events: their visitors' clicks up to then."""
    visitors = events["visitor"].factorize()[0]  # -1 for none
    order = np.argsort(visitors, kind="stable")
    ends, of_sessions = order.argsort()[first_clicks], visitors[first_clicks]
    lengths = (ends - np.searchsorted(visitors[order], of_sessions)) * (of_sessions >= 0)
    return Examples(events["item"].to_numpy()[order], ends, lengths.clip(max=MAX_HISTORY_CLICKS))
