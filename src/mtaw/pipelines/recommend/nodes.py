from dataclasses import replace
from pathlib import Path
from typing import Any

from mtaw.data.catalogue import Catalogue
from mtaw.data.config import SessionsConfig
from mtaw.data.engines.engine import scratch_path
from mtaw.data.preparation.open_sessions import count_sessions, open_sessions
from mtaw.data.schema import MAX_HISTORY_CLICKS
from mtaw.data.table import Table
from mtaw.pipelines.sessions.nodes import group_events
from mtaw.serving.config import RecommendConfig


def group_open_sessions(
    events: Table, config: SessionsConfig
) -> tuple[Table, Table, dict[str, Any]]:
    """A session gets its list even if its time is far from the others'."""
    return group_events(events, replace(config, stray_times="keep"))


def recommend_for_sessions(
    events: Table,
    clicks: Table,
    items: Table,
    catalogue: Catalogue,
    of_catalogue: dict[str, Any],
    config: RecommendConfig,
) -> tuple[Path, dict[str, Any]]:
    from mtaw.serving.batch import write_recommendations
    from mtaw.serving.recommender import Recommender

    recommender = Recommender.load(config.folder, catalogue if of_catalogue["read"] else None)
    history_clicks = MAX_HISTORY_CLICKS if recommender.manifest.get("reads_histories") else 0
    sessions = open_sessions(events, clicks, items, history_clicks)
    path = scratch_path(f".{config.format}")
    summary = write_recommendations(recommender, sessions, count_sessions(clicks), config, path)
    return path, summary | {key: recommender.manifest[key] for key in ("model", "id")}
