"""The Kedro context: checked parameters, and a catalog that points at one version of one run.

This is not a hook because `kedro viz` runs without hooks.
"""

import json
from functools import cached_property
from typing import Any

from kedro.framework.context import KedroContext

from mtaw.parameters import Parameters, parse_parameters
from mtaw.pipelines import experiments
from mtaw.runs import RunVersions

OF_MODELS = ["training", "update"]  # the kinds of run that write a model folder


class ProjectContext(KedroContext):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.parameters: Parameters = parse_parameters(self.config_loader["parameters"])
        name = self.parameters.run.name
        self.versions = RunVersions(self.project_path / "data", name)
        if version := self.versions.latest_finished(*OF_MODELS):
            folder = self.project_path / "data" / "06_models" / name / version / "recommender"
            self.parameters = self.parameters.with_default_model(str(folder))
        kinds = {kind: [kind] for kind in ("recommend", "experiments", "tuning")} | {
            "run": OF_MODELS
        }
        to_read = {
            key: f"{name}/{self.versions.to_read(*of_key) or 'not-run-yet'}"
            for key, of_key in kinds.items()
        }
        to_read["recommend_format"] = self.parameters.recommend.format
        self.config_loader["globals"] = {**self.config_loader["globals"], **to_read}
        self.config_loader["catalog"] = _spelled_out(self.config_loader["catalog"])

    @cached_property
    def params(self) -> dict[str, Any]:
        return dict(vars(self.parameters))


def _spelled_out(catalog: dict[str, Any]) -> dict[str, Any]:
    """With an entry for each of the study's datasets, in place of patterns such as `{name}_csv`.

    Kedro would fill them in itself, but fails if the project's path holds a brace.
    """
    entries = dict(catalog)
    for dataset in experiments.create_pipeline().all_outputs():
        name, _, kind = dataset.rpartition("_")
        if (pattern := f"{{name}}_{kind}") in catalog:
            entries.pop(pattern, None)
            filled = json.dumps(catalog[pattern]).replace("{name}", name)
            entries.setdefault(dataset, json.loads(filled))
    return entries
