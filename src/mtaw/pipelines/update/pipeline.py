"""Continue a model on a newer log. These nodes stand in for the split and the training."""

from kedro.pipeline import Node, Pipeline

from mtaw.pipelines.update.nodes import continue_model, join_old_and_new, split_newer_sessions


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                split_newer_sessions,
                ["sessions", "items", "params:sessions", "params:update"],
                ["split", "vocabulary", "removed_in_filtering"],
                name="split_newer_sessions",
            ),
            Node(
                join_old_and_new,
                ["train_examples", "validation_examples", "split", "params:update"],
                "learnt_examples",
                name="join_old_and_new",
            ),
            Node(
                continue_model,
                [
                    "learnt_examples",
                    "vocabulary",
                    "final_checkpoints",
                    "params:update",
                    "params:training",
                ],
                ["models", "model", "training_histories", "delivery"],
                name="continue_training",
            ),
        ],
        tags="update",
    )
