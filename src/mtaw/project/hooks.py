"""Open each pipeline run's version, and close it when all its outputs are there."""

import logging
import os
from contextlib import ExitStack
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from mtaw.data.engines.engine import running_on
from mtaw.errors import UpdateRefused, UserError
from mtaw.project.context import ProjectContext
from mtaw.project.kinds import KINDS, kind_of_run
from mtaw.project.outcomes import outcome_of
from mtaw.project.run import ENGINE, Run
from mtaw.project.tracking import log_run, require_mlflow

logger = logging.getLogger(__name__)


class RunHooks:
    def __init__(self) -> None:
        self._run: Run | None = None
        self._worker_engine: ExitStack | None = None

    @hook_impl
    def after_context_created(self, context: ProjectContext) -> None:
        self._context = context

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        if self._run:  # Kedro calls no hook on Ctrl-C, and a notebook lives on after it
            self._run.held.close()
        require_mlflow(self._context.parameters.mlflow)
        # For ParallelRunner: the threads of DuckDB and OpenMP do not survive a fork.
        os.environ.setdefault("KEDRO_MP_CONTEXT", "spawn")
        self._run = Run(self._context, kind_of_run(run_params["pipeline_names"]), pipeline, catalog)

    @hook_impl
    def before_node_run(self, node: Node, catalog: DataCatalog) -> None:
        logger.info("- %s", node.name)
        if not self._run and not self._worker_engine:  # in a process of ParallelRunner
            config, scratch = catalog.load(ENGINE)
            self._worker_engine = ExitStack()
            self._worker_engine.enter_context(running_on(config, scratch / str(os.getpid())))

    @hook_impl
    def on_pipeline_error(self, error: Exception) -> None:
        assert self._run
        with self._run.held:
            if isinstance(error, UpdateRefused):
                self._run.version.close(refused=str(error))

    @hook_impl
    def after_pipeline_run(self) -> None:
        run = self._run
        assert run
        version, parameters = run.version.name, run.parameters
        with run.held, run.registry.runs.choosing():
            if not run.is_complete():
                print(f"These nodes are done. Version {version} is unfinished, and can be resumed.")
                return
            if run.version.is_finished():  # by another process of the same run
                return
            promotes = KINDS[run.kind].delivers and run.replaces_the_model_in_use()
            use = f"In use as: {run.registry.link}"
            if not promotes:
                use = (
                    "Not in use, as it builds on another model than the one that is. To switch: "
                    f"mtaw rollback {version} --name {run.registry.name}"
                )
            outcome = outcome_of(run.kind, run.outputs, use)
            if not outcome.failures and not outcome.changes_nothing:
                if promotes:
                    run.registry.promote(version)
                run.version.close(finished=True)
        print(outcome.summary)
        if outcome.failures:
            raise UserError(
                "\n".join([*outcome.failures, "The rest is saved. The same command tries again."])
            )
        if outcome.changes_nothing:
            run.registry.runs.delete(version)
            return
        run.delete_checkpoints()
        if parameters.mlflow.uri:
            name, record = f"{parameters.run.name}/{version}", parameters.for_the_record(run.kind)
            log_run(parameters.mlflow, name, record, outcome.metrics, outcome.files)
