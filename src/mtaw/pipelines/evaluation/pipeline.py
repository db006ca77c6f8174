"""The models meet the test set, once, and the result becomes a report."""

from kedro.pipeline import Node, Pipeline

from mtaw.models.registry import BASELINES
from mtaw.pipelines.evaluation import nodes

RESULTS = ["test_predictions", "test_by_target", "test_results"]


def create_pipeline() -> Pipeline:
    examples = ["train_examples", "validation_examples", "test_examples"]
    models = ["models", "delivery", "params:training", *(f"{name}_model" for name in BASELINES)]
    return Pipeline(
        [
            Node(
                nodes.rank_catalogue,
                ["test_examples", "vocabulary", "events", *models],
                RESULTS,
                name="rank_catalogue",
            ),
            Node(
                nodes.describe_data,
                ["click_source", *examples, "vocabulary", "split"],
                "data_summary",
                name="describe_data",
            ),
            Node(
                nodes.measure,
                [
                    "test_results",
                    "test_by_target",
                    "data_summary",
                    "training_histories",
                    "delivery",
                ],
                "metrics",
                name="measure_accuracy",
            ),
            Node(
                nodes.plot_learning, "training_histories", "learning_curves", name="plot_learning"
            ),
            *report_nodes("write_report", curves="learning_curves"),
        ],
        tags="evaluation",
    )


def report_nodes(name: str, **charts: str) -> list[Node]:
    """From `metrics` to `report`, with these further charts."""
    inputs = {"metrics": "metrics", "parameters": "parameters", "rows": "row_account"}
    inputs |= {"comparison": "model_comparison", **charts}
    return [
        Node(
            nodes.plot_model_comparison, "metrics", "model_comparison", name="plot_model_comparison"
        ),
        Node(nodes.write_report, inputs, "report", name=name),
    ]
