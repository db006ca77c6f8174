"""Events become filtered sessions, split by time, and the item vocabulary."""

from kedro.pipeline import Node, Pipeline

from mtaw.data.account import explain
from mtaw.pipelines.sessions.nodes import group_events, split_sessions
from mtaw.pipelines.stage import stage


def create_pipeline() -> Pipeline:
    return stage(
        "sessions",
        [
            extraction_node(),
            Node(
                split_sessions,
                ["sessions", "items", "params:sessions"],
                ["split", "vocabulary", "removed_in_filtering"],
                name="filter_and_split_by_time",
            ),
            Node(
                explain,
                ["events", "removed_in_reading", "removed_in_extraction", "removed_in_filtering"],
                "row_account",
                name="account_for_rows",
            ),
        ],
    )


def extraction_node() -> Node:
    outputs = ["sessions", "items", "removed_in_extraction"]
    return Node(group_events, ["events", "params:sessions"], outputs, name="extract_sessions")
