"""Search one model's settings. No node here is given the test examples."""

from kedro.pipeline import Node, Pipeline

from mtaw.pipelines.stage import stage
from mtaw.pipelines.training.pipeline import SELECTION_DATA
from mtaw.pipelines.tuning.nodes import search_settings, write_parameters


def create_pipeline() -> Pipeline:
    data = [*SELECTION_DATA, "cell_store"]
    recipe = ["params:model", "params:recipes"]
    return stage(
        "tuning",
        [
            Node(
                search_settings,
                [*data, "params:tuning", *recipe],
                "tuning_trials",
                name="search_on_validation",
            ),
            Node(
                write_parameters,
                ["tuning_trials", *recipe],
                "tuned_parameters",
                name="write_best_parameters",
            ),
        ],
    )
