"""The delivered model becomes a portable folder."""

from kedro.pipeline import Node, Pipeline

from mtaw.pipelines.delivery.nodes import pack_model_folder


def create_pipeline() -> Pipeline:
    data = ["vocabulary", "learnt_examples", "test_examples", "split"]
    inputs = ["model", *data, "delivery", "metrics", "report"]
    node = Node(pack_model_folder, inputs, "recommender", name="pack_model_folder")
    return Pipeline([node], tags="delivery")
