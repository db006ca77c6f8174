"""Train the model and the baselines. No node here is given the test examples."""

from kedro.pipeline import Node, Pipeline

from mtaw.models.config import BASELINES
from mtaw.pipelines.training.nodes import choose_epochs, fit_baselines, train_final_model


def create_pipeline() -> Pipeline:
    data = ["train_examples", "validation_examples", "vocabulary"]
    settings = ["params:model", "params:loss", "params:training"]
    return Pipeline(
        [
            Node(
                choose_epochs,
                [*data, "selection_checkpoint", *settings],
                "training_history",
                name="choose_epochs_on_validation",
            ),
            Node(
                train_final_model,
                [*data, "training_history", "final_checkpoint", *settings],
                "model",
                name="train_with_aw_loss",
            ),
            Node(
                fit_baselines, data, [f"{name}_model" for name in BASELINES], name="fit_baselines"
            ),
        ],
        tags="training",
    )
