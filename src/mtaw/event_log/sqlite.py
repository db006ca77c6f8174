"""The log as a SQLite file in WAL mode, for the processes of one machine.

A row's position is its arrival in microseconds, raised where need be so that positions only grow.
"""

import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mtaw.event_log.base import COLUMNS, PAGE_ROWS, EventLog, LogUnavailable, Row

APPLICATION_ID = b"mtaw"  # in the file's header
BUSY_SECONDS = 5
SCHEMA = f"""
    PRAGMA application_id = {int.from_bytes(APPLICATION_ID)};
    CREATE TABLE events (
        item TEXT, session TEXT, type TEXT, time INTEGER, visitor TEXT, id TEXT,
        position INTEGER PRIMARY KEY
    );
    PRAGMA journal_mode = WAL;
"""
READ = f"SELECT * FROM events WHERE position > ? ORDER BY position LIMIT {PAGE_ROWS}"
OF_VISITOR = """
    SELECT position FROM events WHERE position < :before AND item IS NOT NULL AND (
        visitor = :visitor
        OR visitor IS NULL AND session IN (SELECT session FROM events WHERE visitor = :visitor)
    )
"""


def is_sqlite_log(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                header = file.read(72)
            return header.startswith(b"SQLite format 3") and header[68:] == APPLICATION_ID
    return False


class SqliteLog(EventLog):
    """Until its first event, it is empty and has no file."""

    def __init__(self, path: Path) -> None:
        self._path, self._of_thread = path, threading.local()

    def prepare(self) -> None:
        with self._connection():
            pass

    def append(self, rows: Sequence[Row]) -> int:
        with self._connection() as database:
            database.execute("BEGIN IMMEDIATE")
            (last,) = database.execute("SELECT coalesce(max(position), 0) FROM events").fetchone()
            first = max(last + 1, time.time_ns() // 1000)
            database.executemany(
                f"INSERT INTO events VALUES ({'?, ' * len(COLUMNS)}?)",
                [(*row, position) for position, row in enumerate(rows, first)],
            )
        return first + len(rows) - 1

    def read(self, after: int) -> tuple[list[Row], int]:
        found = self._select(READ, after)
        return [row[:-1] for row in found], found[-1][-1] if found else after

    def before_latest(self, count: int) -> int:
        query = "SELECT position FROM events ORDER BY position DESC LIMIT 1 OFFSET ?"
        found = self._select(query, count)
        return found[0][0] if found else 0

    def trim(self, before: float) -> None:
        query = f"SELECT position FROM events WHERE position < ? LIMIT {PAGE_ROWS}"
        while positions := self._select(query, int(before * 10**6)):
            self._delete(positions)
            time.sleep(0.1)  # SQLite's writers poll for the lock, so leave it free for a while

    def _delete_visitor(self, visitor: str, before: int) -> int:
        with self._connection() as database:
            # The scan is a read of its own, so that it holds up no writer.
            found = database.execute(OF_VISITOR, {"visitor": visitor, "before": before}).fetchall()
            self._delete(found)
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("a reader keeps deleted rows in the write-ahead log")
        return len(found)

    def _delete(self, positions: list[Row]) -> None:
        with self._connection() as database:
            database.execute("BEGIN IMMEDIATE")
            database.executemany("DELETE FROM events WHERE position = ?", positions)

    def _select(self, query: str, value: int) -> list[Row]:
        with self._explained():
            if not self._path.exists():
                return []
            return self._connected().execute(query, [value]).fetchall()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """For writing. It commits at the end of the block."""
        with self._explained():
            if not self._path.exists():
                self._create()
            with self._connected() as database:
                yield database

    def _connected(self) -> sqlite3.Connection:
        # Rows that were written to a file which has since been deleted would be lost.
        if getattr(self._of_thread, "inode", None) != (inode := self._path.stat().st_ino):
            address = f"{self._path.as_uri()}?mode=rw"
            database = sqlite3.connect(address, BUSY_SECONDS, isolation_level=None, uri=True)
            (application,) = database.execute("PRAGMA application_id").fetchone()
            if application != int.from_bytes(APPLICATION_ID):
                raise sqlite3.DatabaseError("it is not a file that `mtaw serve` made")
            database.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
            self._of_thread.database, self._of_thread.inode = database, inode
        return self._of_thread.database

    def _create(self) -> None:
        """Under another name at first, as several workers may try at once."""
        scratch = self._path.with_name(f".partial-{uuid.uuid4().hex}")
        try:
            with closing(sqlite3.connect(scratch)) as database:
                database.executescript(SCHEMA)
            with suppress(FileExistsError):
                self._path.hardlink_to(scratch)
        finally:
            with suppress(OSError):
                scratch.unlink()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise LogUnavailable(f"The event log {self._path} cannot be used: {error}.") from None
