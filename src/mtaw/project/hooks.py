"""Give each pipeline run a version of its own to write, its engine and its model, and close it."""

import logging
from contextlib import ExitStack
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from mtaw.data.engines.engine import running_on
from mtaw.datasets import CheckpointDataset, RunDataset
from mtaw.errors import UpdateRefused, UserError
from mtaw.files import remove
from mtaw.project.context import ProjectContext
from mtaw.project.outcomes import outcome_of
from mtaw.project.tracking import log_run, require_mlflow
from mtaw.project.versions import DELIVERING_KINDS, FINAL_DATASETS, USING_KINDS, kind_of_run

logger = logging.getLogger(__name__)


class RunHooks:
    def __init__(self) -> None:
        self._held = ExitStack()  # the locks and the engine of the run under way

    @hook_impl
    def after_context_created(self, context: ProjectContext) -> None:
        self._context = context

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        self._held.close()  # Kedro calls no hook on Ctrl-C, and a notebook lives on after it
        require_mlflow(self._context.parameters.mlflow)
        self._kind = kind = kind_of_run(run_params["pipeline_names"])
        registry = self._context.registry
        with ExitStack() as held:
            if kind == "update":  # two at once would start from one model, and lose a night
                held.enter_context(registry.locked())
            parameters = self._context.parameters_of(kind)
            reads = {"parameters", "params:recipes"} & pipeline.inputs()
            trains = bool(reads) and kind not in USING_KINDS
            checked = self._context.with_model_settings(parameters, kind, trains=trains)
            fingerprint = parameters.fingerprint(kind)  # the same, whichever nodes run
            self._parameters = parameters = checked
            self._version = registry.runs.open(kind, fingerprint, parameters.for_the_record(kind))
            held.callback(self._version.close)
            self._prepare(pipeline, catalog)
            # On the data's own disk: /tmp may be small or in memory, and Spark's executors need it.
            scratch = _run_datasets(catalog)["events"].filepath.with_name(".scratch")
            held.enter_context(running_on(parameters.engine, scratch))
            self._held = held.pop_all()

    def _prepare(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        catalog.save("parameters", dict(vars(self._parameters)))
        for group, settings in vars(self._parameters).items():
            catalog.save(f"params:{group}", settings)
        datasets = _run_datasets(catalog)
        for dataset in datasets.values():
            dataset.write_to_version(self._version.folder.name)
        missing = [
            name
            for name in sorted(pipeline.inputs() & datasets.keys())
            if not isinstance(datasets[name], CheckpointDataset) and not datasets[name].exists()
        ]
        if missing:
            raise UserError(
                f"These nodes need {', '.join(missing)}, which no unfinished run with the same "
                "code, data and settings has made. Run the whole pipeline."
            )
        logger.info(
            "%s run %r, version %s",
            "Resuming" if self._version.resumed else "Starting",
            self._parameters.run.name,
            self._version.folder.name,
        )

    @hook_impl
    def before_node_run(self, node: Node) -> None:
        logger.info("- %s", node.name)

    @hook_impl
    def on_pipeline_error(self, error: Exception) -> None:
        with self._held:
            if isinstance(error, UpdateRefused):
                self._version.close(refused=str(error))

    @hook_impl
    def after_pipeline_run(self, catalog: DataCatalog) -> None:
        datasets, version = _run_datasets(catalog), self._version.folder.name
        registry, parameters = self._context.registry, self._parameters
        with self._held:
            if not datasets[FINAL_DATASETS[self._kind]].exists():
                return
            paths = {name: dataset.filepath for name, dataset in datasets.items()}
            outcome = outcome_of(self._kind, catalog, paths | {"latest": registry.link})
            if not outcome.failures and not outcome.changes_nothing:
                if self._kind in DELIVERING_KINDS:
                    registry.promote(version)
                self._version.close(finished=True)
        print(outcome.summary)
        if outcome.failures:
            raise UserError(
                "\n".join([*outcome.failures, "The rest is saved. The same command tries again."])
            )
        if outcome.changes_nothing:
            registry.runs.delete(version)
            return
        for dataset in datasets.values():
            if isinstance(dataset, CheckpointDataset):
                remove(dataset.filepath)
        if parameters.mlflow.uri:
            name, record = f"{parameters.run.name}/{version}", parameters.for_the_record(self._kind)
            log_run(parameters.mlflow, name, record, outcome.metrics, [outcome.file])


def _run_datasets(catalog: DataCatalog) -> dict[str, RunDataset]:
    return {name: dataset for name, dataset in catalog.items() if isinstance(dataset, RunDataset)}
