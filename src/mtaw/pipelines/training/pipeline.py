"""Train the models and the baselines. No node here is given the test examples."""

from kedro.pipeline import Node, Pipeline

from mtaw.models.registry import BASELINES
from mtaw.pipelines.stage import stage
from mtaw.pipelines.training import nodes

SELECTION_DATA = [
    "train_examples",
    "validation_examples",
    "validation_context",
    "vocabulary",
    "first_catalogue",
]


def create_pipeline() -> Pipeline:
    data = ["train_examples", "validation_examples", "vocabulary"]
    learnt = ["learnt_examples", "vocabulary"]
    selected = ["selected_models", "training_histories", "validation_verdicts"]
    settings = ["params:recipes", "params:loss.gamma"]
    return stage(
        "training",
        [
            Node(
                nodes.select_models,
                [*SELECTION_DATA, "selection_checkpoints", "params:model", "params:recipes"],
                selected,
                name="choose_epochs_on_validation",
            ),
            Node(
                nodes.join_train_and_validation,
                data,
                "learnt_examples",
                name="join_train_and_validation",
            ),
            Node(
                nodes.refit_models,
                [
                    *selected,
                    "train_examples",
                    *learnt,
                    "first_catalogue",
                    "final_checkpoints",
                    *settings,
                ],
                "models",
                name="train_with_aw_loss",
            ),
            Node(
                nodes.deliver_best,
                ["models", "validation_verdicts", "params:recipes"],
                ["model", "delivery"],
                name="deliver_best_on_validation",
            ),
            Node(
                nodes.fit_baselines,
                learnt,
                [f"{name}_model" for name in BASELINES],
                name="fit_baselines",
            ),
        ],
    )
