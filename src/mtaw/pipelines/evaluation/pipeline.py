"""The models meet the test set, once, and the result becomes a report."""

from kedro.pipeline import Node, Pipeline

from mtaw.models.registry import BASELINES
from mtaw.pipelines.evaluation import nodes
from mtaw.pipelines.stage import stage

TEST_DATA = ["test_examples", "test_context", "vocabulary", "first_catalogue"]
SAVED_MODELS_TEST = ["test_examples", "test_context", "saved_vocabulary", "first_catalogue"]
RESULTS = ["test_predictions", "test_by_target", "test_results"]


def create_pipeline() -> Pipeline:
    models = ["models", "delivery", "params:training", *(f"{name}_model" for name in BASELINES)]
    return stage(
        "evaluation",
        [
            Node(
                nodes.rank_catalogue,
                [*TEST_DATA, "learnt_examples", *models],
                RESULTS,
                name="rank_catalogue",
            ),
            data_summary_node(),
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
    )


def data_summary_node() -> Node:
    examples = ["train_examples", "validation_examples", "test_examples"]
    inputs = ["click_source", *examples, "vocabulary", "split"]
    return Node(nodes.describe_data, inputs, "data_summary", name="describe_data")


def report_nodes(name: str, **charts: str) -> list[Node]:
    """From `metrics` to `report`, with these further charts."""
    inputs = {"metrics": "metrics", "parameters": "parameters", "rows": "row_account"}
    inputs |= {"products": "catalogue_account", "comparison": "model_comparison", **charts}
    return [
        Node(
            nodes.plot_model_comparison, "metrics", "model_comparison", name="plot_model_comparison"
        ),
        Node(nodes.write_report, inputs, "report", name=name),
    ]
