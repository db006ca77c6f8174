"""Examples in memory, as views into one array of clicks. Needs only NumPy."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import chain
from typing import TYPE_CHECKING, Self

import numpy as np

from mtaw.data.events import END_OF_TIME, Events
from mtaw.data.products import Products
from mtaw.data.schema import EVENT_COLUMNS, MISSING, NO_ITEM
from mtaw.files import array_digest, digest

if TYPE_CHECKING:
    from mtaw.data.table import Table


class Role(IntEnum):
    """What a click of a user's own log is among the examples."""

    TARGET = 0  # a move: a step to another item
    FIRST = 1  # of its session
    REPEAT = 2  # of the current item
    SAME_STEP = 3  # as the click before it, like the lines of one order
    SHORT_PREFIX = 4  # a move after fewer than `prefixes.min_clicks` clicks
    EARLY = 5  # a move that may be learnt but not scored, as it precedes its session's period


@dataclass(frozen=True)
class Examples:
    """Example `i` predicts `clicks[ends[i]]` from the `lengths[i]` clicks before it.

    An index beyond a model's catalogue stands for an item that the model does not know.

    >>> examples = Examples.from_sessions([[7, 8, 9], [4, 5]])
    >>> [examples.prefix(i).tolist() for i in range(len(examples))], examples.targets.tolist()
    ([[7], [7, 8], [4]], [8, 9, 5])
    """

    clicks: np.ndarray
    ends: np.ndarray
    lengths: np.ndarray
    are_moves: bool = False  # no target is its prefix's last item, so no list holds that item
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # each has a value for each click
    products: Products | None = None  # if the shop's table has attributes
    histories: "Examples | None" = None  # a prefix for each example: its visitor's earlier clicks
    live_events: Events | None = None  # all that a site would have observed over their period

    @classmethod
    def from_tables(cls, *tables: "Table", early_moves: bool = False) -> Self:
        """Join tables that `augment_prefixes` made, in the order given."""
        are_moves = "role" in tables[0].columns
        wanted = f"is_target OR role = {Role.EARLY}" if are_moves and early_moves else "is_target"
        stored = [name for name in EVENT_COLUMNS if name in tables[0].columns]
        names = ", ".join(["item_index", "position", f"{wanted} AS wanted", *stored])
        parts = [t.local().order("session, position").select(names).fetchnumpy() for t in tables]
        columns = {name: np.concatenate([np.asarray(p[name]) for p in parts]) for name in parts[0]}
        clicks, ends = columns.pop("item_index"), np.flatnonzero(columns.pop("wanted"))
        lengths = columns.pop("position")[ends].astype(np.int64)
        return cls(clicks.astype(np.int64), ends, lengths, are_moves, columns)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        columns = dict(arrays)
        clicks, ends, lengths = (columns.pop(name) for name in ("clicks", "ends", "lengths"))
        return cls(clicks, ends, lengths, bool(columns.pop("are_moves", False)), columns)

    def as_arrays(self) -> dict[str, np.ndarray]:
        own = {"clicks": self.clicks, "ends": self.ends, "lengths": self.lengths}
        return own | {"are_moves": np.array(self.are_moves)} | self.columns

    @classmethod
    def to_learn(cls, item_count: int, *tables: "Table") -> Self:
        """All that a model with this many items can learn from these tables."""
        examples = cls.from_tables(*tables, early_moves=True)
        if examples.clicks.max() < item_count:
            return examples
        known = examples.take(examples.targets < item_count).known(item_count)
        known = known.take(known.lengths > 0)
        return known.take(known.targets != known.current_items) if known.are_moves else known

    @classmethod
    def from_sessions(cls, sessions: list[list[int]]) -> Self:
        positions = np.concatenate([np.arange(len(session)) for session in sessions])
        return cls(np.concatenate(sessions), np.flatnonzero(positions), positions[positions > 0])

    @classmethod
    def from_open_sessions(cls, sessions: list[list[int]], *, are_moves: bool = False) -> Self:
        """An example for each whole session. They have no targets."""
        lengths = np.array([len(session) for session in sessions], dtype=np.int64)
        clicks = np.fromiter(chain.from_iterable(sessions), np.int64)
        return cls(clicks, lengths.cumsum(), lengths, are_moves)

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def targets(self) -> np.ndarray:
        return self.clicks[self.ends]

    @property
    def current_items(self) -> np.ndarray:
        """Each prefix's last click: the item that is being viewed."""
        return self.clicks[self.ends - 1]

    @property
    def sessions(self) -> np.ndarray:
        """Each example's session, counted from 0."""
        return np.unique(self.ends - self.lengths, return_inverse=True)[1]

    def session_clicks(self) -> tuple[np.ndarray, np.ndarray]:
        """The session and the item of each click that is part of an example, in order.

        >>> examples = Examples.from_sessions([[7, 8], [6], [4, 5]])
        >>> [part.tolist() for part in examples.session_clicks()]
        [[0, 0, 1, 1], [7, 8, 4, 5]]
        """
        events = self.events()
        return events.sessions, events.items

    def events(self) -> Events:
        """The same, with their times."""
        is_last = np.diff(self.sessions, append=-1) != 0
        sizes = self.lengths[is_last] + 1
        places = np.repeat(self.ends[is_last] + 1 - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        sessions = np.repeat(np.arange(len(sizes)), sizes)
        return Events(self.clicks[places], sessions, self.column("time")[places])

    def target_is_repeat(self) -> np.ndarray:
        """Whether each example's prefix holds its target.

        >>> Examples.from_sessions([[7, 8, 7], [5, 7, 7]]).target_is_repeat().tolist()
        [False, True, False, True]
        """
        by_item = np.argsort(self.clicks, kind="stable")
        is_again = np.diff(self.clicks[by_item]) == 0
        previous = np.full(len(self.clicks), -1)
        previous[by_item[1:][is_again]] = by_item[:-1][is_again]
        return previous[self.ends] >= self.ends - self.lengths

    def known(self, item_count: int) -> Self:
        """Without the clicks on unknown items. A prefix may become empty.

        >>> known = Examples.from_sessions([[9, 1, 9, 2]]).known(5)
        >>> [known.prefix(i).tolist() for i in range(3)]
        [[], [1], [1]]
        """
        is_known = self.clicks < item_count
        if is_known.all():
            return self
        before = np.concatenate([[0], is_known.cumsum()])
        ends = before[self.ends]
        lengths = ends - before[self.ends - self.lengths]
        columns = {name: values[is_known] for name, values in self.columns.items()}
        clicks = self.clicks[is_known]
        return replace(self, clicks=clicks, ends=ends, lengths=lengths, columns=columns)

    def column(self, name: str) -> np.ndarray:
        if name in self.columns:
            return self.columns[name]
        return np.broadcast_to(MISSING, self.clicks.shape)

    def times(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """When these prefixes ask for a list: at their last click or, if it has no time, now."""
        if "time" not in self.columns or not len(self.clicks):
            return np.full(len(self.ends[chosen]), END_OF_TIME)
        times = self.columns["time"][self.ends[chosen] - 1]
        return np.where((times == MISSING) | (self.lengths[chosen] == 0), END_OF_TIME, times)

    def excluded(self, chosen: np.ndarray, *, new_only: bool) -> np.ndarray:
        """[chosen, any number]: the items that their lists may not hold, or `NO_ITEM`."""
        longest = self.lengths[chosen].max()
        if not longest or not (new_only or self.are_moves):
            return np.full((len(chosen), 1), NO_ITEM)
        return self.padded(chosen, longest if new_only else 1)["items"]

    def padded(
        self, chosen: np.ndarray, window: int, columns: Iterable[str] = ()
    ) -> dict[str, np.ndarray]:
        """The `lengths` and `items` of these prefixes' latest clicks, and any further columns.

        A short row is padded with its own last click, so that it never holds the target.

        >>> Examples.from_sessions([[7, 8, 9, 6]]).padded(np.arange(3), 2)["items"].tolist()
        [[7, 7], [7, 8], [8, 9]]
        """
        ends, lengths = self.ends[chosen, None], np.minimum(self.lengths[chosen], window)
        places = np.minimum(ends - lengths[:, None] + np.arange(lengths.max()), ends - 1)
        further = {name: self.column(name)[places] for name in columns}
        return {"items": self.clicks[places], "lengths": lengths} | further

    def take(self, chosen: np.ndarray) -> Self:
        histories = None if self.histories is None else self.histories.take(chosen)
        return replace(
            self, ends=self.ends[chosen], lengths=self.lengths[chosen], histories=histories
        )

    def with_products(self, products: Products) -> Self:
        return replace(self, products=products if products.catalogue.kinds else None)

    def digest(self) -> str:
        own = array_digest(*self.as_arrays().values())
        context = [
            self.products and self.products.digest(),
            self.histories and self.histories.digest(),
            self.live_events and array_digest(*self.live_events),
        ]
        return digest([own, *context]) if any(context) else own

    def thinned(self, most: int) -> Self:
        """At most this many of them, chosen at random but always alike."""
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self))[:most]))

    def prefix(self, example: int) -> np.ndarray:
        return self.clicks[self.ends[example] - self.lengths[example] : self.ends[example]]
