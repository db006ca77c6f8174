"""Give each pipeline run a version of its own to write and its engine, and print its result."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from mtaw.context import ProjectContext
from mtaw.data.engine import running_on
from mtaw.datasets import CheckpointDataset, RunDataset
from mtaw.errors import UserError
from mtaw.files import remove
from mtaw.runs import FINAL_DATASETS, kind_of_run
from mtaw.tracking import log_run, require_mlflow

logger = logging.getLogger(__name__)


class RunHooks:
    @hook_impl
    def after_context_created(self, context: ProjectContext) -> None:
        self._context = context

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        parameters = self._context.parameters
        require_mlflow(parameters.mlflow)
        self._kind = kind = kind_of_run(run_params["pipeline_names"])
        self._version = self._context.versions.open(
            kind, parameters.fingerprint(kind), parameters.for_the_record(kind)
        )
        self._engine = ExitStack()
        try:
            self._prepare(pipeline, catalog)
        except BaseException:
            self.on_pipeline_error()
            raise

    def _prepare(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        parameters = self._context.parameters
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
                "data and settings has made. Run the whole pipeline."
            )
        logger.info(
            "%s run %r, version %s",
            "Resuming" if self._version.resumed else "Starting",
            parameters.run.name,
            self._version.folder.name,
        )
        # On the data's own disk: /tmp may be small, or in memory, and Spark's executors need it.
        scratch = datasets["events"].filepath.with_name(".scratch")
        self._engine.enter_context(running_on(parameters.engine, scratch))

    @hook_impl
    def before_node_run(self, node: Node) -> None:
        logger.info("- %s", node.name)

    @hook_impl
    def on_pipeline_error(self) -> None:
        self._engine.close()
        self._version.close(finished=False)

    @hook_impl
    def after_pipeline_run(self, catalog: DataCatalog) -> None:
        self._engine.close()
        datasets = _run_datasets(catalog)
        final = datasets[FINAL_DATASETS[self._kind]]
        if not final.exists():
            return self._version.close(finished=False)
        outcome = None
        try:
            outcome = _outcome(
                self._kind, catalog, {name: each.filepath for name, each in datasets.items()}
            )
        finally:
            self._version.close(finished=outcome is not None and not outcome.failures)
        print(outcome.summary)
        if outcome.failures:
            raise UserError(
                "\n".join([*outcome.failures, "The rest is saved. The same command tries again."])
            )
        for dataset in datasets.values():
            if isinstance(dataset, CheckpointDataset):
                remove(dataset.filepath)
        parameters = self._context.parameters
        if parameters.mlflow.uri:
            name = f"{parameters.run.name}/{self._version.folder.name}"
            record = parameters.for_the_record(self._kind)
            log_run(parameters.mlflow, name, record, outcome.metrics, [outcome.file])


class _Outcome(NamedTuple):
    summary: str
    metrics: dict[str, dict[str, float]]
    file: Path
    failures: Sequence[str] = ()


def _outcome(kind: str, catalog: DataCatalog, paths: dict[str, Path]) -> _Outcome:
    """It imports late, so that a rejected parameter waits for neither pandas nor plotly."""
    final = paths[FINAL_DATASETS[kind]]
    if kind == "recommend":
        return _Outcome(_batch_summary(catalog.load(FINAL_DATASETS[kind]), paths), {}, final)
    if kind == "tuning":
        from mtaw.study import tuning

        trials = catalog.load("tuning_trials")
        summary = f"{tuning.console_summary(trials)}\n\nTo use the best, add: --params-file {final}"
        return _Outcome(summary, {"validation": tuning.best_trial(trials)["validation"]}, final)
    from mtaw.evaluation.report import console_summary

    if kind == "experiments":
        metrics = catalog.load("study_metrics")
        summary = console_summary(metrics, final, "Test results of the first seed")
        return _Outcome(summary, metrics["test"], final, metrics["failures"])
    metrics = catalog.load("metrics")
    summary = f"{console_summary(metrics, paths['report'])}\nModel folder: {final}"
    return _Outcome(summary, metrics["test"], paths["report"])


def _batch_summary(summary: dict[str, Any], paths: dict[str, Path]) -> str:
    lines = [
        f"\n{summary['model']} made lists for {summary['sessions']:,} sessions. "
        f"{summary['with_unknown_items']:,} had unknown items, which were skipped; "
        f"{summary['given_popular_items']:,} had no known item, and got popular ones."
    ]
    if unknown := summary["unknown_in_lists"]:
        lines.append(f"Unknown ids to allow or block: {len(unknown):,}, such as {unknown[:3]}.")
    return "\n".join([*lines, f"Recommendations: {paths['recommendations']}"])


def _run_datasets(catalog: DataCatalog) -> dict[str, RunDataset]:
    return {name: dataset for name, dataset in catalog.items() if isinstance(dataset, RunDataset)}
