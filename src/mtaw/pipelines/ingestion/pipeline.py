"""A raw click log, or a published split, becomes the event table."""

from kedro.pipeline import Node, Pipeline

from mtaw.pipelines.ingestion.nodes import locate_clicks, read_events
from mtaw.pipelines.stage import stage


def create_pipeline() -> Pipeline:
    return stage(
        "ingestion",
        [
            Node(
                locate_clicks,
                ["raw_log", "raw_data", "params:data"],
                "click_source",
                name="locate_clicks",
            ),
            Node(
                read_events,
                ["click_source", "params:data"],
                ["events", "removed_in_reading"],
                name="read_events",
            ),
        ],
    )
