"""Lists from a model that is fed every event as it happens, as a live site's would be.

All the period's events go into the index at once. That is the same as feeding them one by one, as
each lookup stops at its prefix's last click.
"""

from typing import TYPE_CHECKING

import numpy as np

from mtaw.artifacts.manifest import HISTORY
from mtaw.data.events import NO_EVENTS, Events
from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.inference.filters import Filter
from mtaw.inference.scorer import Lists, Scorer
from mtaw.inference.stages import weights_of

if TYPE_CHECKING:
    from mtaw.artifacts.folder import ModelFolder
    from mtaw.models.base import Model

LIVE_RULE = "live_rule"
RULE_WINDOW, RULE_BATCH_SIZE = 3, 4096


def live_lists(scorer: Scorer, examples: Examples, frozen: Lists, allowed: Filter) -> np.ndarray:
    """The scorer keeps the events. Without a live ranker, only the fallbacks change."""
    assert examples.live_events is not None
    scorer.replay(examples.live_events)
    lists, changes = frozen.items.copy(), frozen.is_fallback | scorer.is_live
    lists[changes] = scorer.lists(examples.take(changes), lists.shape[1], allowed).items
    return lists


def rule_lists(learnt: Events, examples: Examples, k: int, allowed: np.ndarray) -> np.ndarray:
    """Of the untrained baseline: co-visits with the latest clicks, and then what is trending."""
    from mtaw.reranking.candidates import Query  # loads Numba
    from mtaw.reranking.observing import GrowingIndex
    from mtaw.reranking.rules import live_rule

    assert examples.live_events is not None
    events, lists = GrowingIndex(learnt, 0), np.empty((len(examples), k), np.int32)
    events.add(examples.live_events.after(events.index.learnt_until))
    for start in range(0, len(examples), RULE_BATCH_SIZE):
        rows = np.arange(start, min(start + RULE_BATCH_SIZE, len(examples)))
        excluded = examples.excluded(rows, new_only=False)
        query = Query.of(examples, rows, RULE_WINDOW, excluded, events.index)
        live_rule(events.index, query, allowed, lists[start : start + len(rows)])
    return lists


def learnt_by(folder: "ModelFolder", model: "Model") -> Events:
    """A two-stage model's own sessions, or else those in its folder's history."""
    if model.first_stage() is not model:
        from mtaw.reranking.lookups import learnt_events

        return learnt_events(weights_of(model))
    if HISTORY not in folder.manifest["checksums"]:
        return NO_EVENTS
    import pandas as pd

    columns = "item, coalesce(session, visitor) AS owner, time"
    history = Table.read(folder.path / HISTORY).local().select(columns).order("owner, time").df()
    history["item"] = pd.Index(folder.item_ids).get_indexer(history["item"])
    history = history[history["item"] >= 0]
    sessions = history["owner"].factorize()[0]
    return Events(history["item"].to_numpy(), sessions, history["time"].to_numpy())
