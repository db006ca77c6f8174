"""Examples in memory, as views into one array of clicks. Needs only NumPy."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from mtaw.files import array_digest

if TYPE_CHECKING:
    from mtaw.data.table import Table


@dataclass(frozen=True)
class Examples:
    """Example `i` predicts `clicks[ends[i]]` from the `lengths[i]` clicks before it.

    >>> examples = Examples.from_sessions([[7, 8, 9], [4, 5]])
    >>> [examples.prefix(i).tolist() for i in range(len(examples))], examples.targets.tolist()
    ([[7], [7, 8], [4]], [8, 9, 5])
    """

    clicks: np.ndarray
    ends: np.ndarray
    lengths: np.ndarray

    @classmethod
    def from_tables(cls, *tables: "Table") -> Self:
        """Join tables that `augment_prefixes` made, in the order given."""
        parts = [table.local().order("session, position").fetchnumpy() for table in tables]
        clicks, positions, is_target = (
            np.concatenate([np.asarray(part[column]) for part in parts])
            for column in ("item_index", "position", "is_target")
        )
        lengths = positions[is_target].astype(np.int64)
        return cls(clicks.astype(np.int64), np.flatnonzero(is_target), lengths)

    @classmethod
    def from_sessions(cls, sessions: list[list[int]]) -> Self:
        positions = np.concatenate([np.arange(len(session)) for session in sessions])
        return cls(np.concatenate(sessions), np.flatnonzero(positions), positions[positions > 0])

    @classmethod
    def from_open_sessions(cls, sessions: list[list[int]]) -> Self:
        """An example for each whole session. Their targets mean nothing."""
        lengths = np.array([len(session) for session in sessions])
        return cls(np.concatenate([*sessions, [0]]), lengths.cumsum(), lengths)

    @classmethod
    def joined(cls, *parts: "Examples") -> Self:
        """
        >>> Examples.joined(*(Examples.from_sessions([[n, n + 1]]) for n in (3, 7))).targets
        array([4, 8])
        """
        clicks, ends, lengths, offset = [], [], [], 0
        for part in filter(len, parts):
            start = part.ends[0] - part.lengths[0]
            clicks.append(part.clicks[start : part.ends[-1] + 1])
            ends.append(part.ends - start + offset)
            lengths.append(part.lengths)
            offset += len(clicks[-1])
        return cls(*map(np.concatenate, (clicks, ends, lengths)))

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def targets(self) -> np.ndarray:
        return self.clicks[self.ends]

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
        is_last = np.diff(self.sessions, append=-1) != 0
        sizes = self.lengths[is_last] + 1
        places = np.repeat(self.ends[is_last] + 1 - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        return np.repeat(np.arange(len(sizes)), sizes), self.clicks[places]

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

    def take(self, chosen: np.ndarray) -> Self:
        return replace(self, ends=self.ends[chosen], lengths=self.lengths[chosen])

    def digest(self) -> str:
        return array_digest(self.clicks, self.ends, self.lengths)

    def thinned(self, most: int) -> Self:
        """At most this many of them, chosen at random but always alike."""
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self))[:most]))

    def prefix(self, example: int) -> np.ndarray:
        return self.clicks[self.ends[example] - self.lengths[example] : self.ends[example]]
