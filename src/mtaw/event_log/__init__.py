"""The durable log of the events that servers were sent, which a training run can also read."""

from pathlib import Path

from mtaw.credentials import without_credentials
from mtaw.errors import UserError
from mtaw.event_log.base import EventLog
from mtaw.event_log.sqlite import SqliteLog, is_sqlite_log

REDIS_SCHEMES = ("redis://", "rediss://")


def is_event_log(location: str) -> bool:
    return location.startswith(REDIS_SCHEMES) or is_sqlite_log(Path(location).expanduser())


def open_log(location: str) -> EventLog:
    """A SQLite file, or the URL of a Redis or Valkey server. Neither is touched until first use."""
    if location.startswith(REDIS_SCHEMES):
        from mtaw.event_log.redis import RedisLog  # slow to import

        return RedisLog(location)
    if "://" in location:
        raise UserError(
            "An event log is a file, or a redis:// or rediss:// URL (also for Valkey), "
            f"not {without_credentials(location)}."
        )
    return SqliteLog(Path(location).expanduser().absolute())
