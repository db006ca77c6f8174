"""Train the model and the baselines. No node here is given the test examples."""

from kedro.pipeline import Node, Pipeline

from mtaw.models.config import BASELINES
from mtaw.pipelines.training.nodes import (
    fit_baselines,
    learn_from_validation_too,
    train_until_validation_peaks,
)


def create_pipeline() -> Pipeline:
    data = ["train_examples", "validation_examples", "vocabulary"]
    settings = ["params:loss", "params:training"]
    return Pipeline(
        [
            Node(
                train_until_validation_peaks,
                [*data, "selection_checkpoint", "params:model", *settings],
                ["selected_model", "training_history"],
                name="train_with_aw_loss",
            ),
            Node(
                learn_from_validation_too,
                ["selected_model", *data, "final_checkpoint", *settings],
                "model",
                name="learn_from_validation_too",
            ),
            Node(
                fit_baselines, data, [f"{name}_model" for name in BASELINES], name="fit_baselines"
            ),
        ],
        tags="training",
    )
