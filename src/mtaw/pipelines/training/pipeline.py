"""Train the models and the baselines. No node here is given the test examples."""

from kedro.pipeline import Node, Pipeline

from mtaw.models.config import BASELINES
from mtaw.pipelines.training import nodes


def create_pipeline() -> Pipeline:
    data = ["train_examples", "validation_examples", "vocabulary"]
    learnt = ["learnt_examples", "vocabulary"]
    return Pipeline(
        [
            Node(
                nodes.choose_epochs,
                [*data, "selection_checkpoints", "params:model", "params:recipes"],
                ["training_histories", "trial_networks"],
                name="choose_epochs_on_validation",
            ),
            Node(
                nodes.describe_candidates,
                [*data, "trial_networks"],
                "ranker_examples",
                name="describe_candidates",
            ),
            Node(
                nodes.fit_ranker,
                ["ranker_examples", "training_histories", "params:recipes"],
                ["ranker", "validation_verdicts"],
                name="fit_ranker",
            ),
            Node(
                nodes.join_train_and_validation,
                data,
                "learnt_examples",
                name="join_train_and_validation",
            ),
            Node(
                nodes.train_final_networks,
                [*learnt, "training_histories", "final_checkpoints", "params:recipes"],
                "networks",
                name="train_with_aw_loss",
            ),
            Node(nodes.add_ranker, [*learnt, "networks", "ranker"], "models", name="add_ranker"),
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
        tags="training",
    )
