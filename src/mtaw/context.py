"""The Kedro context: checked parameters, and a catalog that points at one version of one run.

This is not a hook because `kedro viz` runs without hooks.
"""

import json
from functools import cached_property
from typing import Any

from kedro.framework.context import KedroContext

from mtaw.parameters import Parameters, parse_parameters
from mtaw.pipelines import experiments
from mtaw.runs import FINAL_DATASETS, RunVersions


class ProjectContext(KedroContext):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.parameters: Parameters = parse_parameters(self.config_loader["parameters"])
        name = self.parameters.run.name
        self.versions = RunVersions(self.project_path / "data", name)
        to_read = {
            kind: f"{name}/{self.versions.to_read(kind) or 'not-run-yet'}"
            for kind in FINAL_DATASETS
        }
        to_read["run"] = to_read.pop("training")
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
