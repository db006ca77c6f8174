"""A model with one product table and the events observed since, answering in the shop's own ids.

Its arguments are checked already, and `Recommender` keeps readers and writers apart.
"""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mtaw.artifacts.folder import ModelFolder
from mtaw.data.catalogue import Catalogue
from mtaw.data.events import Events, event_type
from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.data.schema import MISSING, NO_ITEM
from mtaw.inference.filters import Filter
from mtaw.inference.scorer import Lists, best_of
from mtaw.serving.assortment import Assortment
from mtaw.serving.caps import capped, longer
from mtaw.serving.events import Event
from mtaw.serving.observed import Observed


class Recommendations(list[tuple[str, float]]):
    """One session's (item, score) pairs, best first."""

    unknown_items: list[str]  # those of the session that the model has not learnt
    is_fallback = False  # the network knew none of its items, so popularity stood in for it


class Rules(NamedTuple):
    """What a list may hold."""

    allow: list[str] | None = None
    block: list[str] | None = None
    where: Mapping[str, Any] | None = None
    at_most: Mapping[str, int] = {}
    exclude_seen: bool = False


class Shop:
    def __init__(self, folder: ModelFolder, catalogue: Catalogue, listed: Collection[str]) -> None:
        """`listed` are the products of earlier tables."""
        self._folder, self._learnt = folder, len(folder.item_ids)
        products = Products.of(folder.item_ids, catalogue)
        self.scorer, self.observed = folder.load_scorer(products), Observed()
        departed = sorted(set(listed).difference(products.ids)) if listed else []
        self.items = Assortment(products, departed, self.scorer.item_count)

    def with_events(self, events: Iterable[Event]) -> "Shop":
        """A copy that has observed these alone."""
        shop, items = copy.copy(self), self.items
        shop.scorer, shop.observed = self.scorer.frozen(), Observed()
        shop.items = Assortment(items.products, items.departed, self.scorer.item_count)
        shop.observe(events)
        return shop

    def observe(self, events: Iterable[Event]) -> None:
        observed, start = self.observed, len(self.observed)
        observed.add(events)
        if len(observed) > start:
            items = self.items.add(observed.items[start:])
            columns = items, observed.sessions[start:], observed.times[start:]
            self.scorer.observe(Events(*(np.array(values, np.int64) for values in columns)))

    def forget(self, visitor: str) -> None:
        sessions, others = self.observed.erase(visitor)
        if sessions and self.scorer.events:
            self.scorer.events.remove(sessions)
            self.observe(others)

    def recommend(
        self, sessions: Sequence[list[Event]], histories: Sequence[list[str]], k: int, rules: Rules
    ) -> list[Recommendations]:
        examples, strangers = self.examples(sessions, histories)
        allowed = self.items.filter(rules.allow, rules.block, rules.where, strangers)

        def lists(rows: Any, count: int, allowed: Filter) -> Lists:
            chosen = examples if rows is None else examples.take(rows)
            return self.scorer.lists(chosen, count, allowed, new_only=rules.exclude_seen)

        return self._named(self._within_caps(lists, k, allowed, rules), sessions, strangers)

    def rerank(self, session: list[Event], history: list[str], items: list[str]) -> Recommendations:
        """Items that it cannot score come last, in the order given."""
        examples, strangers = self.examples([session], [history])
        lists = self.scorer.lists(examples, max(len(items), 1), self.items.only(items, strangers))
        (pairs,) = self._named(lists, [session], strangers)
        scored, lowest = dict(pairs), pairs[-1][1] - 1 if pairs else 0.0
        pairs += [(item, lowest) for item in items if item not in scored]
        pairs.unknown_items = self.unknown([*pairs.unknown_items, *items])
        return pairs

    def similar(self, item: str, k: int, rules: Rules) -> Recommendations:
        """By item vectors; without one, by attributes; without those, by what follows the item."""
        index, products = self.items.indices.get(item, NO_ITEM), self.items.products
        rules = rules._replace(block=[*(rules.block or []), item])
        nearest: Callable[[int, Filter], Lists]
        if self.scorer.has_vector(index):
            nearest = partial(self.scorer.nearest, index)
        elif 0 <= index < len(products) and (own := products.tf_idf[[index]]).nnz:
            cosines = products.tf_idf @ own.toarray()[0] / len(products.catalogue.kinds)
            nearest = partial(best_of, cosines)
        else:
            return self.recommend([[Event(item)]], [], k, rules)[0]
        allowed = self.items.filter(rules.allow, rules.block, rules.where, {})
        lists = self._within_caps(
            lambda _, *size_and_filter: nearest(*size_and_filter), k, allowed, rules
        )
        return self._named(lists, [[Event(item)]], {})[0]

    def unknown(self, items: Iterable[str]) -> list[str]:
        indices, learnt = self.items.indices, self._learnt
        return list(dict.fromkeys(item for item in items if indices.get(item, learnt) >= learnt))

    def examples(
        self, sessions: Sequence[list[Event]], histories: Sequence[list[str]]
    ) -> tuple[Examples, dict[str, int]]:
        """And the indices, for this request alone, of the items that have none."""
        indices, first = self.items.indices, len(self.items.ids)
        strangers: dict[str, int] = {}

        def index(item: str) -> int:
            if (found := indices.get(item)) is None:
                return strangers.setdefault(item, first + len(strangers))
            return found

        clicks = [[index(event.item) for event in session] for session in sessions]
        examples = Examples.from_open_sessions(clicks, are_moves=self._folder.excludes_current_item)
        events, columns = [event for session in sessions for event in session], examples.columns
        if any(event.time for event in events):
            columns["time"] = np.array([event.time or MISSING for event in events])
        if any(event.type for event in events):
            columns["type"] = np.array([event_type(event.type) for event in events], np.int64)
        if any(histories):
            earlier = Examples.from_open_sessions([list(map(index, h)) for h in histories])
            examples = replace(examples, histories=earlier)
        return examples, strangers

    def _within_caps(self, lists: Any, k: int, allowed: Filter, rules: Rules) -> Lists:
        if not rules.at_most:
            return lists(None, k, allowed)
        caps = [(self.items.groups(name), most) for name, most in rules.at_most.items()]
        return capped(lists(None, longer(k), allowed), lists, k, allowed, caps)

    def _named(
        self, lists: Lists, sessions: Sequence[list[Event]], strangers: dict[str, int]
    ) -> list[Recommendations]:
        ids, others, results = self.items.ids, list(strangers), []
        count = len(ids)
        for session, items, scores, is_fallback in zip(
            sessions, *(part.tolist() for part in lists), strict=True
        ):
            result = Recommendations(
                (ids[item] if item < count else others[item - count], score)
                for item, score in zip(items, scores, strict=True)
                if item != NO_ITEM
            )
            result.unknown_items = self.unknown(event.item for event in session)
            result.is_fallback = is_fallback
            results.append(result)
        return results
