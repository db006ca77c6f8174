"""Recommendations in a shop's own item ids, by the scoring code that evaluation measured."""

import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from numbers import Integral
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, Self

import numpy as np

from mtaw.artifacts.folder import ModelFolder, write_files
from mtaw.artifacts.manifest import FILES, GRAPHS, MANIFEST
from mtaw.data.catalogue import Catalogue
from mtaw.data.schema import MAX_HISTORY_CLICKS
from mtaw.data.units import SECOND
from mtaw.errors import UserError
from mtaw.files import atomic_write, require_replaceable
from mtaw.serving.config import MAX_K, MAX_OBSERVED_EVENTS
from mtaw.serving.events import Event, as_id, as_ids, as_list, as_observed, as_session
from mtaw.serving.locks import ReadersWriterLock
from mtaw.serving.reasons import Reason, reasons
from mtaw.serving.shop import Recommendations, Rules, Shop

ItemId = str | int
ItemIds = Iterable[ItemId]
Session = Iterable[ItemId | Mapping[str, Any] | Event]  # oldest first


class Recommender:
    """Several threads may share one. docs/serving.md describes each method."""

    metrics: dict[str, Any] | None = None  # of its test, if `mtaw.train` has just made it

    def __init__(self, folder: ModelFolder, catalogue: Any = None) -> None:
        self.folder = folder
        self.manifest, self.item_ids = folder.manifest, folder.item_ids
        # One change at a time prepares its work, and stops the readers only to apply it.
        self._lock, self._changing = ReadersWriterLock(), Lock()
        self._erasures = 0
        self._shop = self._shop_with(catalogue, departed=[])

    @classmethod
    def load(
        cls, folder: str | PathLike[str], catalogue: Any = None, *, shared: bool = False
    ) -> Self:
        """`catalogue` is a product table that replaces the folder's own.

        With `shared`, processes share a large model's memory. Its files must then stay unchanged.
        """
        return cls(ModelFolder.open(Path(folder).expanduser().resolve(), shared=shared), catalogue)

    @classmethod
    def in_scratch_folder(cls, write: Callable[[Path], None]) -> Self:
        """From the model folder that `write` makes, which is deleted along with the result."""
        scratch = TemporaryDirectory(prefix="mtaw-")
        write(path := Path(scratch.name, "recommender"))
        weakref.finalize(recommender := cls.load(path), scratch.cleanup)
        return recommender

    def save(self, folder: str | PathLike[str]) -> None:
        """Write its model folder, with the product table in use and without observed events.

        That may replace another model folder, but no folder of other files.
        """
        require_replaceable(path := Path(folder).expanduser().absolute(), (MANIFEST, *FILES))
        if path.is_file():
            raise UserError(f"{path} is a file, and a model is saved as a folder. Name a new one.")
        name = self.manifest.get("model", "")
        if name.startswith("__main__:") and GRAPHS["retrieve"] not in self.manifest["checksums"]:
            warnings.warn(
                f"Only a program that defines {name} can load this folder. "
                "Move the class into a module.",
                stacklevel=2,
            )
        with atomic_write(path) as scratch:
            write_files(self.folder.files(self.catalogue), scratch)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.in_scratch_folder, (partial(write_files, self.folder.files(self.catalogue)),)

    def evaluate(
        self,
        events: Any,
        k: int = 20,
        params: Mapping[str, Any] | None = None,
        *,
        report: str | PathLike[str] | None = None,
        progress: bool = True,
    ) -> dict[str, Any]:
        """The `metrics.json` of `--pipeline evaluate` on this log. The arguments are `train`'s."""
        from mtaw.workflows import evaluate

        return evaluate(self, events, k, params, report, progress)

    def recommend(
        self,
        sessions: Iterable[Session],
        k: int = 20,
        *,
        histories: Iterable[ItemIds | None] | None = None,
        allow: ItemIds | None = None,
        block: ItemIds | None = None,
        where: Mapping[str, Any] | None = None,
        at_most: Mapping[str, int] | None = None,
        exclude_seen: bool = False,
    ) -> list[Recommendations]:
        """The `k` best next items for each session, whose ids or events are given oldest first.

        A model of a shop's own log never lists a session's last item, which is being viewed.
        """
        k, rules = _as_count(k, "k"), _as_rules(allow, block, where, at_most, exclude_seen)
        checked = list(map(as_session, as_list(sessions, "sessions", '[["a", "b"]]')))
        earlier = [] if histories is None else as_list(histories, "histories", '[["a", "b"]]')
        if histories is not None and len(earlier) != len(checked):
            raise UserError(f"There are {len(checked):,} sessions, but {len(earlier):,} histories.")
        earlier = list(map(_as_history, earlier))
        with self._lock.reading():
            return self._shop.recommend(checked, earlier, k, rules)

    def similar(
        self,
        item: ItemId,
        k: int = 20,
        *,
        allow: ItemIds | None = None,
        block: ItemIds | None = None,
        where: Mapping[str, Any] | None = None,
        at_most: Mapping[str, int] | None = None,
    ) -> Recommendations:
        """The item's nearest neighbours. It needs no clicks, if the product table has it."""
        k, rules = _as_count(k, "k"), _as_rules(allow, block, where, at_most)
        with self._lock.reading():
            return self._shop.similar(as_id(item), k, rules)

    def rerank(
        self, session: Session, items: ItemIds, history: ItemIds | None = None
    ) -> Recommendations:
        """Every one of the items, each once, best first for this session."""
        given = list(dict.fromkeys(as_ids(items, "items")))
        if len(given) > MAX_K:
            raise UserError(f"At most {MAX_K:,} items can be reranked, not {len(given):,}.")
        clicks, earlier = as_session(session), _as_history(history)
        with self._lock.reading():
            return self._shop.rerank(clicks, earlier, given)

    def observe(self, events: Iterable[Mapping[str, Any] | Event]) -> None:
        """Count these events from now on. If one is refused, none is counted."""
        left = iter(as_observed(events))
        with self._changing:
            while part := list(islice(left, MAX_OBSERVED_EVENTS - len(self._shop.observed))):
                with self._lock.writing():
                    self._shop.observe(part)
                if len(observed := self._shop.observed) == MAX_OBSERVED_EVENTS:
                    self._switch(self._shop.with_events(observed.since(len(observed) // 2)))

    def session(self, session_id: ItemId) -> list[dict[str, Any]]:
        """Its latest observed events, oldest first, as `recommend` takes them."""
        with self._lock.reading():
            events = self._shop.observed.session(as_id(session_id, "A session id"))
        return [
            {"item": item, "time": (time or 0) / SECOND} | ({"type": kind} if kind else {})
            for item, _, kind, time, *_ in events
        ]

    def history(self, session_id: ItemId) -> list[str]:
        """The observed items of the earlier sessions of that session's visitor, oldest first."""
        with self._lock.reading():
            return self._shop.observed.history(as_id(session_id, "A session id"))

    def forget(self, visitor: ItemId) -> None:
        """Drop the visitor's observed events, and with them their part in every count."""
        with self._changing, self._lock.writing():
            self._shop.forget(as_id(visitor, "A visitor id"))
            self._erasures += 1

    @property
    def catalogue(self) -> Catalogue:
        return self._shop.items.catalogue

    def set_catalogue(self, catalogue: Any) -> None:
        """Use another product table, given as a path or a DataFrame, with no training."""
        if catalogue is None:
            raise UserError("Give the product table as a path or a DataFrame.")

        def with_table(old: Shop) -> Shop:
            return self._shop_with(catalogue, [*old.items.departed, *old.items.products.ids])

        self._rebuild(with_table, keep=MAX_OBSERVED_EVENTS)

    def make_room(self) -> None:
        """If the window is nearly full, drop its older half now, so that `observe` never has to."""
        if len(self._shop.observed) > 0.9 * MAX_OBSERVED_EVENTS:
            self._rebuild(lambda old: old.with_events([]), keep=MAX_OBSERVED_EVENTS // 2)

    def unknown(self, items: Iterable[str]) -> list[str]:
        """Those that are neither learnt, nor in the product table, nor observed."""
        indices = self._shop.items.indices
        return list(dict.fromkeys(item for item in items if item not in indices))

    def attention(self, session: Session) -> list[float] | None:
        """Each click's share of the model's attention. None for a model other than MTAW's kind."""
        with self._lock.reading():
            shop = self._shop
            clicks = shop.examples([as_session(session)], [])[0].clicks
            (known,) = np.nonzero(clicks < shop.scorer.item_count)
            if (of_window := shop.scorer.attention(clicks[known].tolist())) is None:
                return None
        shares = np.zeros(len(clicks))
        shares[known[len(known) - len(of_window) :]] = of_window
        return shares.tolist()

    def reasons(self, session: Session, items: ItemIds) -> list[Reason]:
        """For each item, the plainest evidence that it suits the session, or None."""
        clicks, ids = as_session(session), as_ids(items, "items")
        with self._lock.reading():
            return reasons(self._shop, clicks, ids)

    def search(self, text: str, count: int) -> list[str]:
        """The most popular items whose id and title hold the words, in any letter case."""
        return self._shop.items.search(text, count, self.folder.item_clicks)

    def titles(self, items: ItemIds) -> dict[str, str]:
        """Of those that have one in the product table."""
        known = self._shop.items
        if not (column := known.catalogue.title_column):
            return {}
        found = {item: known.value(column, item) for item in as_ids(items, "items")}
        return {item: str(title) for item, title in found.items() if title}

    def _shop_with(self, table: Any, departed: list[str]) -> Shop:
        catalogue = own = self.folder.catalogue
        if table is not None:
            from mtaw.serving.changed_table import read_changed_table

            catalogue = read_changed_table(table, self.folder)
            departed = [*departed, *([] if own.from_log else own.item_ids)]
        shop = Shop(self.folder, catalogue, departed)
        shop.recommend([[Event(self.item_ids[0])]], [], 20, Rules())  # compiles what it needs
        return shop

    def _rebuild(self, empty_shop: Callable[[Shop], Shop], keep: int) -> None:
        """Move the latest events to a new shop. That takes seconds, so `observe` goes on."""
        while True:
            shop = empty_shop(old := self._shop)
            with self._changing:
                events = old.observed.since(max(0, (count := len(old.observed)) - keep))
                erasures = self._erasures
            shop.observe(events)
            with self._changing:
                if self._shop is old and self._erasures == erasures:  # or a change came first
                    shop.observe(old.observed.since(count))
                    return self._switch(shop)

    def _switch(self, shop: Shop) -> None:
        with self._lock.writing():
            self._shop = shop


def _as_count(value: Any, name: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= MAX_K:
        raise UserError(f"{name} must be a whole number from 1 to {MAX_K:,}, but is {value!r:.80}.")
    return int(value)


def _as_history(items: ItemIds | None) -> list[str]:
    return [] if items is None else as_ids(items, "A history")[-MAX_HISTORY_CLICKS:]


def _as_rules(
    allow: Any, block: Any, where: Any, at_most: Any, exclude_seen: bool = False
) -> Rules:
    if not isinstance(at_most, Mapping | None):
        raise UserError(f'at_most must be a dict, such as {{"brand": 2}}, not {at_most!r:.80}.')
    return Rules(
        None if allow is None else as_ids(allow, "allow"),
        None if block is None else as_ids(block, "block"),
        where,
        {
            name: _as_count(most, f"at_most of {name!r:.80}")
            for name, most in (at_most or {}).items()
        },
        exclude_seen,
    )
