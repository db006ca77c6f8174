"""The kinds of run. Each has a pipeline of the same name in `mtaw.pipeline_registry`."""

from typing import NamedTuple

from mtaw.errors import UserError
from mtaw.training.config import RECIPE_GROUPS


class Kind(NamedTuple):
    result: str  # the dataset whose location the run prints
    parameters: tuple[str, ...]  # the groups that it reads, beside those about the log
    uses_a_model: bool = False  # it reads a model folder, named by the parameter `<kind>.model`
    delivers: bool = False  # it writes one, which becomes the model in use
    version_name: str = "run"  # its own datasets have `${globals:<this>}` in their paths


KINDS = {
    "training": Kind("recommender", ("prefixes", *RECIPE_GROUPS, "recipes"), delivers=True),
    "update": Kind("recommender", ("prefixes", "update"), uses_a_model=True, delivers=True),
    "evaluate": Kind("report", ("prefixes", "evaluate"), uses_a_model=True),
    "recommend": Kind("recommendations", ("recommend",), True, version_name="recommend"),
    "experiments": Kind(
        "study_report", ("prefixes", "recipes", "experiments"), version_name="experiments"
    ),
    "tuning": Kind(
        "tuned_parameters", ("prefixes", *RECIPE_GROUPS, "tuning"), version_name="tuning"
    ),
}
DELIVERING_KINDS = tuple(name for name, kind in KINDS.items() if kind.delivers)


def kind_of_run(pipeline_names: list[str] | None) -> str:
    """Any other pipeline, such as `sessions`, counts as part of a training."""
    kinds = {name if name in KINDS else "training" for name in pipeline_names or [""]}
    if len(kinds) > 1:
        raise UserError(
            f"The pipelines {' and '.join(sorted(kinds))} each need a command of their own."
        )
    return kinds.pop()
