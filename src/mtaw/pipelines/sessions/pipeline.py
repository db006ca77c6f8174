"""Events become filtered sessions, split by time, and the item vocabulary."""

from kedro.pipeline import Node, Pipeline

from mtaw.data.sessions import extract_sessions
from mtaw.data.split import filter_and_split
from mtaw.data.vocabulary import build_vocabulary


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                extract_sessions,
                ["events", "params:sessions"],
                ["sessions", "removed_in_extraction"],
                name="extract_sessions",
            ),
            Node(
                filter_and_split,
                ["sessions", "params:sessions"],
                ["split_sessions", "removed_in_filtering"],
                name="filter_and_split_by_time",
            ),
            Node(build_vocabulary, "split_sessions", "vocabulary", name="build_vocabulary"),
        ],
        tags="sessions",
    )
