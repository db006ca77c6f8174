"""One pipeline run: the version that it writes, and what it takes over from an earlier one."""

import logging
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from kedro.framework.project import pipelines
from kedro.io import AbstractDataset, DataCatalog
from kedro.pipeline import Pipeline

from mtaw.data.config import DataConfig
from mtaw.data.engines.engine import running_on
from mtaw.data.reading.frames import log_location
from mtaw.data.reading.source import catalogue_digest, source_digest
from mtaw.errors import UserError
from mtaw.files import digest, remove
from mtaw.project.context import ProjectContext
from mtaw.project.outputs import RunOutput
from mtaw.training.config import RECIPE_GROUPS

logger = logging.getLogger(__name__)


class Raw(NamedTuple):
    """A catalog entry that a user may replace with any dataset that loads a table."""

    parameter: str  # the key under `data` that wins over it
    content: str  # the key of its content among a run's digests
    digest: Callable[[DataConfig], str]


RAW = {
    "raw_log": Raw("path", "source", source_digest),
    "raw_catalogue": Raw("catalogue", "products", catalogue_digest),
}
ENGINE = "worker_engine"  # a catalog entry that tells ParallelRunner's processes what to compute on
ALWAYS_COMPARED = {
    "code": "other code",
    **{name: f"another {name}" for name in RAW},
    "source": "other data",
    "products": "another product table",
}
TAKEN_FROM = "taken_from"  # the finished version that a partial run builds on


class Run:
    def __init__(
        self, context: ProjectContext, kind: str, pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        self.kind, self.registry, self._context = kind, context.registry, context
        self._pipeline, self._whole = pipeline, pipelines[kind]
        self._data = context.project_path / "data"
        self._entries = dict(catalog.config_resolver.config)
        self._snapshots: dict[str, Path] = {}
        with ExitStack() as held:  # the locks and the engine
            if kind == "update":  # two at once would start from one model, and lose a night
                held.enter_context(self.registry.locked())
            given = context.parameters_of(kind)
            self.parameters = context.checked(given, kind, pipeline)
            replaced = [name for name, it in self._outputs_in("none").items() if it.is_replaced]
            for name in {*replaced, *self._whole.inputs()} & self._entries.keys() - RAW.keys():
                catalog.get(name)  # so that a wrong entry stops the run before any work
            with ExitStack() as snapshots:
                digests, locations = given.digests(kind), {}
                for name in RAW:
                    locations[name], of_table = self._load_raw(name, given.data, snapshots)
                    digests |= of_table
                self._open_version(digests)
                held.callback(self.version.close)
                self._fill(catalog, {name: self._kept(name, at) for name, at in locations.items()})
            # On the data's own disk: /tmp may be small or in memory, and Spark's executors need it.
            scratch = self.folder_in("02_intermediate") / ".scratch" / pipeline.nodes[0].name
            held.callback(_remove_if_empty, scratch.parent)
            held.enter_context(running_on(self.parameters.engine, scratch))
            _put(catalog, ENGINE, (self.parameters.engine, scratch))
            self.held = held.pop_all()

    def folder_in(self, layer: str) -> Path:
        return self._data / layer / self.registry.name / self.version.name

    def is_complete(self) -> bool:
        return all(output.exists() for output in self.outputs.values())

    def replaces_the_model_in_use(self) -> bool:
        """Part of an older run must not undo the updates or the rollback that came after it."""
        in_use = self.registry.linked_version()
        return self._digests.get(TAKEN_FROM, in_use) == in_use or not in_use

    def delete_checkpoints(self) -> None:
        for name in self._whole.inputs():
            if name.endswith("_checkpoints"):
                folder = Path(self._entry(name, self.version.name)["filepath"])
                if self.version.name in folder.parts:  # any other folder is the user's
                    remove(folder)

    def _load_raw(
        self, name: str, data: DataConfig, snapshots: ExitStack
    ) -> tuple[str, dict[str, str]]:
        """A raw table's location if the catalog gives one, and digests that tell it from others."""
        raw, entry = RAW[name], self._entries.get(name, {})
        definition = {key: entry[key] for key in entry.keys() - {"credentials", "metadata"}}
        is_default = definition.keys() <= {"type"} and "LogDataset" in entry.get(
            "type", "LogDataset"
        )
        if getattr(data, raw.parameter) or is_default:
            return "", {raw.content: raw.digest(data)}
        of_entry = {name: digest({key: str(value) for key, value in definition.items()})}
        if name not in self._pipeline.inputs():  # a live table has changed since it was read
            return "", of_entry
        loaded = AbstractDataset.from_config(name, _keeping_ids(entry)).load()
        self._data.mkdir(exist_ok=True)
        folder = snapshots.enter_context(TemporaryDirectory(prefix=".partial-", dir=self._data))
        self._snapshots[name] = Path(folder, name)
        location = log_location(loaded, self._snapshots[name], name.removeprefix("raw_"))
        located: dict[str, Any] = {raw.parameter: location}
        return location, of_entry | {raw.content: raw.digest(replace(data, **located))}

    def _kept(self, name: str, location: str) -> str:
        """A table that was loaded stays in the version, for nodes that run in other processes."""
        if not location or location != str(self._snapshots[name]):
            return location
        if not (kept := self.folder_in("01_raw") / name).exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(location, kept)
        return str(kept)

    def _open_version(self, digests: dict[str, str]) -> None:
        """Join an unfinished version with the same settings, or else start one."""
        runs, nodes = self.registry.runs, [node.name for node in self._pipeline.nodes]
        needed = sorted(self._pipeline.inputs() & self._whole.all_outputs())
        settings = self.parameters.for_the_record(self.kind)
        with runs.choosing():
            donor, of_donor, obstacles = None, {}, []
            for version, record in runs.records().items():
                theirs = record.get("digests", {})
                changed = {key for key in digests if theirs.get(key) != digests[key]}
                if "kind" in changed:
                    continue
                outputs = self._outputs_in(version)
                if obstacle := self._obstacle(needed, changed, outputs):
                    obstacles.append(f" The latest, {version}, {obstacle}.")
                    continue
                can_resume = not changed and not record["finished"]
                if can_resume and (opened := runs.open(version, nodes, theirs, settings)):
                    self.version, self.outputs, self._digests = opened, outputs, theirs
                    logger.info("Resuming run %r, version %s", self.registry.name, version)
                    return
                if needed and not donor:
                    donor, of_donor, changed_since = version, theirs, changed
            if needed and not donor:
                raise UserError(
                    "These nodes need the outputs of an earlier run with the same code, data and "
                    f"settings, and there is none.{''.join(obstacles[:1])} Give that run's "
                    "parameters, or run the nodes before these too."
                )
            if donor and self.registry.folder(donor).exists():
                of_donor = of_donor | {TAKEN_FROM: donor}
            self._digests = of_donor | digests
            self.version = runs.start(nodes, self._digests, settings)
            self.outputs = self._outputs_in(self.version.name)
            logger.info("Starting run %r, version %s", self.registry.name, self.version.name)
            if donor:
                self._take_over(donor, changed_since)

    def _obstacle(self, needed: list[str], changed: set[str], outputs: dict[str, RunOutput]) -> str:
        """Why a version cannot supply the needed datasets, or nothing if it can."""
        if differences := [words for key, words in ALWAYS_COMPARED.items() if key in changed]:
            return f"had {differences[0]}"
        if groups := [g for g in sorted(changed) if any(self._depends_on(n, {g}) for n in needed)]:
            return f"had other settings under {' and '.join(groups)}"
        missing = [name for name in needed if not outputs[name].exists()]
        return f"lacks {', '.join(missing)}" if missing else ""

    def _take_over(self, donor: str, changed: set[str]) -> None:
        """Link its files that neither these nodes nor the changed settings have a bearing on."""
        own = [node.name for node in self._whole.nodes if node in self._pipeline.nodes]
        made_anew = self._whole.from_nodes(*own).all_outputs() if own else set()
        made_anew -= self._pipeline.inputs()
        for name, output in self._outputs_in(donor).items():
            if output.exists() and name not in made_anew and not self._depends_on(name, changed):
                target = self.outputs[name].path
                target.parent.mkdir(parents=True, exist_ok=True)
                if output.path.is_dir():
                    shutil.copytree(output.path, target, copy_function=_link_or_copy)
                else:
                    _link_or_copy(output.path, target)
        logger.info("The earlier nodes' outputs are those of version %s", donor)

    def _depends_on(self, dataset: str, groups: set[str]) -> bool:
        if not groups:
            return False
        inputs = self._whole.to_outputs(dataset).inputs()
        read = {name.removeprefix("params:").split(".")[0] for name in inputs if "params:" in name}
        read |= set(RECIPE_GROUPS) if "recipes" in read else set()
        return "parameters" in inputs or bool(read & groups)

    def _entry(self, name: str, version: str) -> dict[str, Any]:
        return self._context.in_version(self._entries.get(name, {}), version)

    def _outputs_in(self, version: str) -> dict[str, RunOutput]:
        label, ours = f"{self.registry.name}/{version}", self._whole.all_outputs()
        return {
            name: RunOutput(name, self._entry(name, version), self._data, label) for name in ours
        }

    def _fill(self, catalog: DataCatalog, locations: dict[str, str]) -> None:
        """The catalog was made for reading the model in use. Give it this run's version."""
        groups = dict(vars(self.parameters))
        for name in self._pipeline.datasets() | self.outputs.keys():
            group, *keys = name.removeprefix("params:").split(".")
            if name == "parameters":
                _put(catalog, name, groups)
            elif name.startswith("params:") and group in groups:
                _put(catalog, name, reduce(_member, keys, groups[group]))
            elif name in RAW:
                _put(catalog, name, locations[name])
            elif name in self.outputs:
                _put(catalog, name, self.outputs[name])
            elif (entry := self._entry(name, self.version.name)) != self._entries.get(name, {}):
                _put(catalog, name, AbstractDataset.from_config(name, entry))


def _keeping_ids(entry: dict[str, Any]) -> dict[str, Any]:
    """By default these readers make 7 of the id 007, or round large ids beside a NULL."""
    kind, own = str(entry.get("type")).removeprefix("kedro_datasets."), entry.get("load_args") or {}
    defaults: dict[str, Any] = {}
    if kind in ("pandas.CSVDataset", "pandas.ExcelDataset"):
        defaults = {"dtype": str, "keep_default_na": False}
    elif kind.startswith("pandas.SQL"):
        defaults = {"dtype_backend": "numpy_nullable", "coerce_float": False}
    elif kind.startswith("polars.") and "csv" in f"{kind} {entry.get('file_format')}".lower():
        defaults = {"infer_schema": False}
    return entry | {"load_args": defaults | own} if defaults else entry


def _put(catalog: DataCatalog, name: str, value: Any) -> None:
    """Without Kedro's warning that it replaces an entry."""
    kedros = logging.getLogger(DataCatalog.__module__)
    was_disabled, kedros.disabled = kedros.disabled, True
    try:
        catalog[name] = value
    finally:
        kedros.disabled = was_disabled


def _member(group: Any, key: str) -> Any:
    return group[key] if isinstance(group, dict) else getattr(group, key)


def _link_or_copy(source: str | Path, target: str | Path) -> None:
    """A link is safe, as no file is ever written in place."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
