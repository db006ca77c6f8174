from typing import Any

from mtaw.data.config import SessionsConfig
from mtaw.data.preparation.sessions import extract_sessions
from mtaw.data.preparation.split import filter_and_split
from mtaw.data.table import Table


def group_events(events: Table, config: SessionsConfig) -> tuple[Table, Table, dict[str, Any]]:
    sessions, items, account = extract_sessions(events, config)
    return sessions, items, account.as_json()


def split_sessions(
    sessions: Table, items: Table, config: SessionsConfig
) -> tuple[Table, Table, dict[str, Any]]:
    split, vocabulary, account = filter_and_split(sessions, items, config)
    return split, vocabulary, account.as_json()
