"""The Kedro context: checked parameters, and a catalog that points at one version of one run.

This is not a hook because `kedro viz` runs without hooks.
"""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.framework.context import KedroContext

from mtaw.artifacts.manifest import read_manifest
from mtaw.errors import UserError
from mtaw.models.registry import MODELS, contenders
from mtaw.pipelines import experiments
from mtaw.project.inheritance import inherit, preparation_in_run
from mtaw.project.overrides import with_ids_as_written
from mtaw.project.parameters import Parameters, parse_parameters
from mtaw.project.registry import ModelRegistry
from mtaw.project.versions import DELIVERING_KINDS, USING_KINDS


class ProjectContext(KedroContext):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.parameters: Parameters = parse_parameters(self._given_parameters())
        name = self.parameters.run.name
        self.registry = ModelRegistry(self.project_path / "data", name)
        runs, linked = self.registry.runs, self.registry.linked_version()
        versions = {kind: runs.to_read(kind) for kind in ("recommend", "experiments", "tuning")}
        versions["run"] = linked if self.registry.link.exists() else runs.to_read(*DELIVERING_KINDS)
        to_read = {key: f"{name}/{version or 'not-run-yet'}" for key, version in versions.items()}
        to_read["recommend_format"] = self.parameters.recommend.format
        self.config_loader["globals"] = {**self.config_loader["globals"], **to_read}
        self.config_loader["catalog"] = _spelled_out(self.config_loader["catalog"])

    @cached_property
    def params(self) -> dict[str, Any]:
        return dict(vars(self.parameters))

    def _given_parameters(self) -> dict[str, Any]:
        given = self.config_loader["parameters"]
        for env in (self.env or "local", "base"):
            for file in Path(self.config_loader.conf_source, env).glob("**/parameters*.y*ml"):
                given = with_ids_as_written(given, file.read_text("utf-8-sig"))
        return given

    def parameters_of(self, kind: str) -> Parameters:
        """For a run that uses a saved model: with its folder, and the settings that it hands on."""
        if kind not in USING_KINDS:
            return self.parameters
        config = getattr(self.parameters, kind)
        if config.model:  # a link may be switched while the run reads through it
            folder = config.folder.resolve()
        elif version := self.registry.in_use():
            folder = self.registry.folder(version)
        else:
            raise UserError(
                f"No run named {self.registry.name!r} has left a sound model. Train one first, or "
                f"give a model folder: --params {kind}.model:<folder>"
            )
        parameters = replace(self.parameters, **{kind: replace(config, model=str(folder))})
        if kind == "recommend":
            return parameters
        saved = read_manifest(folder).get("preparation")
        if not saved and folder == self.registry.folder(folder.parent.name):
            saved = preparation_in_run(self.registry.runs.records().get(folder.parent.name))
        typed = self.config_loader.runtime_params or {}
        return inherit(parameters, saved or {}, typed, strict=kind == "update")

    def with_model_settings(self, parameters: Parameters, kind: str, *, trains: bool) -> Parameters:
        """A run that trains nothing checks them only if there are any, as that imports torch."""
        typed = self.config_loader.runtime_params or {}
        if not (trains or len(parameters.model) > 1 or "recipes" in typed):
            return parameters
        from mtaw.project.model_settings import with_model_settings

        chosen = {
            "training": contenders(parameters.model["name"]),
            "tuning": contenders(parameters.model["name"])[:1],
            "experiments": parameters.experiments.models,
        }
        # A saved model keeps its own settings, whatever conf/ says about the next training.
        return with_model_settings(parameters, chosen.get(kind, tuple(MODELS)))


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
