"""What each store of events provides."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from mtaw.errors import UserError

# A row's time is in nanoseconds since 1970. A row with no item is a tombstone, which tells those
# who follow the log that a visitor's events were erased.
COLUMNS = ("item", "session", "type", "time", "visitor", "id")
PAGE_ROWS = 5000

Row = Sequence[Any]
Position = Any  # each store has its own kind; 0 is before all rows


class LogUnavailable(UserError):
    """The store cannot be read or written now. The message holds no credentials."""


class EventLog(ABC):
    """Rows in the order of their arrival. Threads and processes may share one."""

    @abstractmethod
    def prepare(self) -> None:
        """Make or check the store ahead of the first event."""

    @abstractmethod
    def append(self, rows: Sequence[Row]) -> Position:
        """Store all the rows durably, or none. Gives the position of the last."""

    @abstractmethod
    def read(self, after: Position) -> tuple[list[Row], Position]:
        """The next `PAGE_ROWS` rows at most, and the position from which to go on."""

    @abstractmethod
    def before_latest(self, count: int) -> Position:
        """The position after which that many rows remain, or 0 if the log has no more."""

    @abstractmethod
    def trim(self, before: float) -> None:
        """Delete the rows that arrived before this time, in epoch seconds."""

    @abstractmethod
    def _delete_visitor(self, visitor: str, before: Position) -> int: ...

    def erase(self, visitor: str) -> int:
        """Delete and count the visitor's events, with those in their sessions that name nobody."""
        tombstone = self.append([(None, None, None, None, pseudonym(visitor), None)])
        return self._delete_visitor(visitor, tombstone)

    def pages(self, after: Position = 0) -> Iterator[tuple[list[Row], Position]]:
        """Read up to the end, which is never within the rows of one `append`."""
        while True:
            rows, after = self.read(after)
            if rows:
                yield rows, after
            if len(rows) < PAGE_ROWS:
                return


def pseudonym(visitor: str) -> str:
    """What a tombstone holds, so that the id itself leaves the store."""
    return hashlib.blake2b(visitor.encode(), digest_size=16).hexdigest()
