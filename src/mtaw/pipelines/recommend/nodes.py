from dataclasses import replace
from pathlib import Path
from typing import Any

from mtaw.data.config import SessionsConfig
from mtaw.data.engines.engine import scratch_path
from mtaw.data.preparation.open_sessions import count_sessions, open_sessions
from mtaw.data.table import Table
from mtaw.pipelines.sessions.nodes import group_events
from mtaw.serving.config import RecommendConfig


def group_open_sessions(
    events: Table, config: SessionsConfig
) -> tuple[Table, Table, dict[str, Any]]:
    """A session gets its list even if its time is far from the others'."""
    return group_events(events, replace(config, stray_times="keep"))


def recommend_for_sessions(
    events: Table, clicks: Table, items: Table, config: RecommendConfig
) -> tuple[Path, dict[str, Any]]:
    from mtaw.serving.batch import write_recommendations
    from mtaw.serving.recommender import Recommender

    recommender, path = Recommender.load(config.folder), scratch_path(f".{config.format}")
    sessions = open_sessions(events, clicks, items)
    summary = write_recommendations(recommender, sessions, count_sessions(clicks), config, path)
    return path, summary | {key: recommender.manifest[key] for key in ("model", "id")}
