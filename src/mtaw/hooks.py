"""Give each pipeline run a version of its own to write and its engine, and print its result."""

import logging
from contextlib import ExitStack

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from mtaw.context import ProjectContext
from mtaw.data.engine import running_on
from mtaw.datasets import CheckpointDataset, RunDataset
from mtaw.errors import UserError

logger = logging.getLogger(__name__)


class RunHooks:
    @hook_impl
    def after_context_created(self, context: ProjectContext) -> None:
        self._context = context

    @hook_impl
    def before_pipeline_run(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        parameters = self._context.parameters
        self._version = self._context.versions.open(
            parameters.fingerprint(), parameters.for_the_record()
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
        finished = datasets["report"].exists()
        self._version.close(finished=finished)
        if finished:
            for dataset in datasets.values():
                if isinstance(dataset, CheckpointDataset):
                    dataset.filepath.unlink(missing_ok=True)
            from mtaw.evaluation.report import console_summary  # loads pandas and plotly

            print(console_summary(catalog.load("metrics"), datasets["report"].filepath))


def _run_datasets(catalog: DataCatalog) -> dict[str, RunDataset]:
    return {name: dataset for name, dataset in catalog.items() if isinstance(dataset, RunDataset)}
