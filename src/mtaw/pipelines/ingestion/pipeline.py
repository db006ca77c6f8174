"""A raw click log, or a published split, becomes the event table, and any products a catalogue."""

from kedro.pipeline import Node, Pipeline

from mtaw.pipelines.ingestion.nodes import (
    locate_clicks,
    read_changed_products,
    read_events,
    read_products,
)
from mtaw.pipelines.stage import stage


def create_pipeline(kind: str | None = None) -> Pipeline:
    """`kind` is that of a run that uses a saved model, whose folder is `<kind>.model`."""
    inputs = ["raw_catalogue", "click_source", "events", "removed_in_reading", "params:data"]
    outputs = ["catalogue", "first_catalogue", "catalogue_account"]
    products = Node(read_products, inputs, outputs, name="read_products")
    if kind:
        inputs = [*inputs, f"params:{kind}.model"]
        products = Node(read_changed_products, inputs, outputs, name=f"read_products_to_{kind}")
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
            products,
        ],
    )
