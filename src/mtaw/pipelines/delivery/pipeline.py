"""After the test, the chosen model also learns the test period, and becomes a portable folder."""

from kedro.pipeline import Node, Pipeline

from mtaw.pipelines.delivery import nodes
from mtaw.pipelines.evaluation.pipeline import TEST_DATA
from mtaw.pipelines.stage import stage


def create_pipeline() -> Pipeline:
    tested = ["learnt_examples", "vocabulary", "metrics"]
    examples, vocabulary = "delivered_examples", "delivered_vocabulary"
    log = ["events", "sessions", "split", "removed_in_reading"]
    return stage(
        "delivery",
        [
            Node(
                nodes.add_test_period,
                ["sessions", "items", *tested, "params:sessions", "params:prefixes"],
                [examples, vocabulary],
                name="add_test_period",
            ),
            Node(
                nodes.learn_test_period,
                [
                    "model",
                    *TEST_DATA,
                    examples,
                    vocabulary,
                    "catalogue",
                    "metrics",
                    "delivery_checkpoints",
                    "params:recipes",
                ],
                "delivered_model",
                name="learn_test_period",
            ),
            Node(
                nodes.pack_model_folder,
                [
                    "delivered_model",
                    vocabulary,
                    examples,
                    "catalogue",
                    *log,
                    "delivery",
                    "metrics",
                    "parameters",
                    "report",
                ],
                "recommender",
                name="pack_model_folder",
            ),
        ],
    )
