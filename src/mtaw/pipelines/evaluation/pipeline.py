"""The models meet the test set, once, and the result becomes a report."""

from kedro.pipeline import Node, Pipeline

from mtaw.models.config import BASELINES
from mtaw.pipelines.evaluation.nodes import (
    describe_data,
    measure,
    plot_learning,
    plot_model_comparison,
    rank_catalogue,
    write_report,
)


def create_pipeline() -> Pipeline:
    examples = ["train_examples", "validation_examples", "test_examples"]
    return Pipeline(
        [
            Node(
                rank_catalogue,
                ["test_examples", "vocabulary", "models", *(f"{name}_model" for name in BASELINES)],
                ["test_predictions", "test_by_target"],
                name="rank_catalogue",
            ),
            Node(
                describe_data,
                ["click_source", *examples, "vocabulary"],
                "data_summary",
                name="describe_data",
            ),
            Node(
                measure,
                [
                    "test_predictions",
                    "test_by_target",
                    "data_summary",
                    "training_histories",
                    "delivery",
                ],
                "metrics",
                name="measure_accuracy",
            ),
            Node(
                plot_model_comparison, "metrics", "model_comparison", name="plot_model_comparison"
            ),
            Node(plot_learning, "training_histories", "learning_curves", name="plot_learning"),
            Node(
                write_report,
                [
                    "metrics",
                    "model_comparison",
                    "learning_curves",
                    "training_histories",
                    "parameters",
                    "row_account",
                ],
                "report",
                name="write_report",
            ),
        ],
        tags="evaluation",
    )
