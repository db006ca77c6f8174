"""A raw click log, or a published split, becomes the event table."""

from kedro.pipeline import Node, Pipeline

from mtaw.pipelines.ingestion.nodes import locate_clicks, read_events, read_later_events


def create_pipeline(*, for_saved_model: bool = False) -> Pipeline:
    read = read_later_events if for_saved_model else read_events
    return Pipeline(
        [
            Node(locate_clicks, ["raw_data", "params:data"], "click_source", name="locate_clicks"),
            Node(
                read,
                ["click_source", "params:data"],
                ["events", "removed_in_reading"],
                name=read.__name__,
            ),
        ],
        tags="ingestion",
    )
