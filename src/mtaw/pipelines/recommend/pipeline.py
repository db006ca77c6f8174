"""One ranked list for each session of a log."""

from kedro.pipeline import Node, Pipeline

from mtaw.data.account import explain
from mtaw.pipelines.recommend.nodes import group_open_sessions, recommend_for_sessions
from mtaw.pipelines.stage import stage


def create_pipeline() -> Pipeline:
    return stage(
        "recommend",
        [
            Node(
                group_open_sessions,
                ["events", "params:sessions"],
                ["sessions", "items", "removed_in_extraction"],
                name="extract_open_sessions",
            ),
            Node(
                explain,
                ["events", "removed_in_reading", "removed_in_extraction"],
                "row_account",
                name="account_for_open_rows",
            ),
            Node(
                recommend_for_sessions,
                ["events", "sessions", "items", "catalogue", "params:recommend"],
                ["recommendations", "recommendations_summary"],
                name="recommend_for_sessions",
            ),
        ],
    )
