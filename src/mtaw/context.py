"""The Kedro context: checked parameters, and a catalog that points at one version of one run.

This is not a hook because `kedro viz` runs without hooks.
"""

from functools import cached_property
from typing import Any

from kedro.framework.context import KedroContext

from mtaw.parameters import Parameters, parse_parameters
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

    @cached_property
    def params(self) -> dict[str, Any]:
        return dict(vars(self.parameters))
