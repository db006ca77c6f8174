"""The Kedro context: checked parameters, and a catalog that points at one version of one run.

This is not a hook because `kedro viz` runs without hooks.
"""

import json
import logging
import sys
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.framework.context import KedroContext
from kedro.framework.project import pipelines
from kedro.io import DatasetError
from kedro.pipeline import Pipeline

from mtaw.artifacts.manifest import read_manifest
from mtaw.errors import UserError
from mtaw.models.registry import contenders
from mtaw.pipelines.experiments import pipeline as experiments
from mtaw.project.inheritance import inherit, preparation_in_run
from mtaw.project.kinds import DELIVERING_KINDS, KINDS
from mtaw.project.overrides import with_ids_as_written
from mtaw.project.parameters import Parameters, parse_parameters
from mtaw.project.registry import ModelRegistry
from mtaw.training.config import RECIPE_GROUPS

logger = logging.getLogger(__name__)


class ProjectContext(KedroContext):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        given = self._given_parameters()
        own = _read_by_own_nodes(given)
        self._of_own_nodes = {group: given[group] for group in own}
        self.parameters = parse_parameters({key: given[key] for key in given if key not in own})
        name = self.parameters.run.name
        self.registry = ModelRegistry(self.project_path / "data", name)
        runs, linked = self.registry.runs, self.registry.linked_version()
        self._shown = linked if self.registry.link.exists() else runs.to_read(*DELIVERING_KINDS)
        versions = {"run": self._shown} | {
            kind.version_name: runs.to_read(key)
            for key, kind in KINDS.items()
            if kind.version_name != "run"
        }
        self._to_read = {key: f"{name}/{found or 'not-run-yet'}" for key, found in versions.items()}
        of_format = {"recommend_format": self.parameters.recommend.format}
        self.config_loader["globals"] = {
            **self.config_loader["globals"],
            **self._to_read,
            **of_format,
        }
        self.config_loader["catalog"] = _spelled_out(self.config_loader["catalog"])

    @cached_property
    def params(self) -> dict[str, Any]:
        """`kedro viz` shows those of the run that it previews, as plain values."""
        if "viz" not in sys.argv:
            return self._of_own_nodes | vars(self.parameters)
        record = self.registry.runs.records().get(self._shown or "", {})
        if not (shown := record.get("parameters")):
            return self._of_own_nodes | self.parameters.for_viewing("no run yet")
        first = {group: shown[group] for group in RECIPE_GROUPS if group in shown}
        if "model" in first:
            recipes = {contenders(first["model"]["name"])[0]: first} | shown.get("recipes", {})
            shown = shown | {"recipes": recipes}
        return self._of_own_nodes | self.parameters.for_viewing("not read by this run") | shown

    @property
    def catalog(self) -> Any:
        """For notebooks. A run gets a catalog of its own, which `mtaw.project.run` fills."""
        catalog: Any = super().catalog
        save = catalog.save

        def save_outside_versions(name: str, data: Any) -> None:
            entry = catalog.config_resolver.config.get(name, {})
            if self.in_version(entry, "") != entry:
                raise DatasetError(f"{name} belongs to an earlier run, and is read-only.")
            save(name, data)

        catalog.save = save_outside_versions
        return catalog

    def in_version(self, entry: Any, version: str) -> Any:
        """A catalog entry, with this version in place of `${globals:run}` and its like."""
        if isinstance(entry, dict):
            return {key: self.in_version(value, version) for key, value in entry.items()}
        for read in self._to_read.values() if isinstance(entry, str) else ():
            entry = entry.replace(read, f"{self.registry.name}/{version}")
        return entry

    def _given_parameters(self) -> dict[str, Any]:
        given = self.config_loader["parameters"]
        for env in (self.env or "local", "base"):
            for file in Path(self.config_loader.conf_source, env).glob("**/parameters*.y*ml"):
                given = with_ids_as_written(given, file.read_text("utf-8-sig"))
        return given

    def parameters_of(self, kind: str) -> Parameters:
        """For a run that uses a saved model: with its folder, and the settings that it hands on."""
        if not KINDS[kind].uses_a_model:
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
        typed = self.config_loader.runtime_params or {}
        if ignored := [group for group in ("model", "loss", "recipes") if group in typed]:
            logger.warning(
                "A saved model keeps its own settings. Ignoring: %s.", ", ".join(ignored)
            )
        if kind == "recommend":
            return parameters
        saved = read_manifest(folder).get("preparation")
        if not saved and folder == self.registry.folder(folder.parent.name):
            saved = preparation_in_run(self.registry.runs.records().get(folder.parent.name))
        return inherit(parameters, saved or {}, typed, strict=kind == "update")

    def checked(self, parameters: Parameters, kind: str, pipeline: Pipeline) -> Parameters:
        """With the models' own settings. That imports torch, so other runs skip it if they can."""
        reads = {"parameters", "params:recipes"} & pipeline.inputs()
        are_given = len(parameters.model) > 1 or parameters.loss.own
        is_typed = "recipes" in (self.config_loader.runtime_params or {})
        if not ((reads and not KINDS[kind].uses_a_model) or are_given or is_typed):
            return parameters
        from mtaw.project.model_settings import with_model_settings

        chosen = {
            "training": contenders(parameters.model["name"]),
            "tuning": contenders(parameters.model["name"])[:1],
            "experiments": parameters.experiments.models,
        }
        # A saved model keeps its own settings, whatever conf/ says about the next training.
        return with_model_settings(parameters, chosen.get(kind, tuple(parameters.recipes)))


def _read_by_own_nodes(given: dict[str, Any]) -> set[str]:
    """The groups of parameters that are not mtaw's, but inputs of nodes that a user has added."""
    if not (unknown := given.keys() - {group.name for group in fields(Parameters)}):
        return unknown
    inputs = {name.split(".")[0] for each in pipelines.values() for name in each.inputs()}
    return {group for group in unknown if f"params:{group}" in inputs}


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
