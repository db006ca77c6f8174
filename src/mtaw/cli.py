"""The project's `kedro run`: Kedro's own, with a kinder `--params` and plain error messages.

Kedro silently ignores this file if one of its imports is missing, so it imports little.
"""

import os
import sys
from copy import copy
from pathlib import Path
from typing import Any

import click
import yaml
from kedro.framework.cli.project import run as kedro_run
from kedro.framework.cli.utils import CONTEXT_SETTINGS
from kedro.framework.project import pipelines as registered_pipelines
from kedro.framework.project import settings
from kedro.io import DatasetError
from kedro.pipeline import Pipeline

from mtaw.credentials import scrubbed
from mtaw.errors import UserError, full_disk, is_interrupt
from mtaw.project.kinds import kind_of_run
from mtaw.project.overrides import parse_overrides, with_file, with_ids_as_written

RESUMES = "The same command resumes this run."


class _Overrides(click.Option):
    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        # The file of `--config` gives a mapping or one string; the command line gives strings.
        if isinstance(value, dict):
            return value
        try:
            return parse_overrides([value] if isinstance(value, str) else value or [])
        except UserError as error:
            raise click.ClickException(scrubbed(str(error))) from None


def _config_option() -> click.Parameter:
    """Kedro's `--config`, with the ids in its file as they are written."""
    kedros = next(option for option in kedro_run.params if option.name == "config")

    def read(ctx: click.Context, option: click.Parameter, path: str | None) -> None:
        assert kedros.callback
        kedros.callback(ctx, option, path)
        if path and ctx.default_map and (given := ctx.default_map.get("params")):
            text = Path(path).read_text("utf-8-sig")
            ctx.default_map["params"] = with_ids_as_written(given, text, "run.params.")

    option = copy(kedros)
    option.callback = read
    return option


@click.group(context_settings=CONTEXT_SETTINGS, name="mtaw")
def cli() -> None:
    """The mtaw project's commands."""


@cli.command(
    params=[
        *(option for option in kedro_run.params if option.name not in ("params", "config")),
        _config_option(),
        _Overrides(
            ["--params"],
            multiple=True,
            help="Parameters as key:value or key=value, separated by commas. May be repeated.",
        ),
        click.Option(
            ["--params-file"],
            type=click.File("rb"),
            help="A YAML file of parameters, such as tuning writes. --params wins over it.",
        ),
    ]
)
@click.pass_context
def run(context: click.Context, pipeline: str | None, pipelines: list[str], **options: Any) -> None:
    """Run the pipeline, from the raw log to the report."""
    names = [pipeline, *pipelines] if pipeline else pipelines
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        return _run(context, names, options)
    from mtaw.training.distributed import joined_world  # torchrun started this process
    from mtaw.training.trainer import follow

    with joined_world() as world:
        if not world.rank:
            _run(context, names, options)
            return world.broadcast(None)
        try:
            follow(world)
        except (UserError, RuntimeError) as error:  # most often because rank 0 has stopped
            raise click.ClickException(f"Rank {world.rank} stops: {error}") from None


def _run(context: click.Context, names: list[str], options: dict[str, Any]) -> None:
    try:
        if file := options.pop("params_file"):
            options["params"] = with_file(file, options["params"] or {})
        _require_known("pipeline", names, list(registered_pipelines))
        kind_of_run(names)
        _require_nodes(names, options)
        conf = Path(options["conf_source"] or context.obj.project_path / settings.CONF_SOURCE)
        if options["env"] and conf.is_dir():
            known = [folder.name for folder in filter(Path.is_dir, conf.iterdir())]
            _require_known("environment", [options["env"]], known)
        context.invoke(kedro_run, pipeline=None, pipelines=names, **options)
    except (Exception, KeyboardInterrupt) as error:
        if is_interrupt(error):
            raise click.ClickException(f"Interrupted. {RESUMES}") from None
        if words := full_disk(error):
            message = f"The disk is full ({words}). Free some space. {RESUMES}"
            raise click.ClickException(message) from None
        cause: BaseException | None = error
        while cause and not isinstance(cause, UserError | OSError | yaml.YAMLError):
            cause = cause.__cause__  # Kedro wraps what a dataset raises
        if cause is None and not isinstance(error, DatasetError):
            raise
        raise click.ClickException(
            scrubbed(str(error if isinstance(cause, yaml.YAMLError | None) else cause))
        ) from None


def _require_known(kind: str, names: list[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"There is no {kind} {name!r}. Choose from {', '.join(sorted(known))}.")


def _require_nodes(pipeline_names: list[str], options: dict[str, Any]) -> None:
    chosen = Pipeline([registered_pipelines[name] for name in pipeline_names or ["__default__"]])
    in_full = {node.name.rpartition(".")[2]: node.name for node in chosen.nodes}
    for selector in ("node_names", "from_nodes", "to_nodes"):  # the namespace may be left out
        options[selector] = [in_full.get(name, name) for name in options[selector]]
    selectors = ("tags", "node_names", "from_nodes", "to_nodes", "from_inputs", "to_outputs")
    try:
        chosen.filter(
            **{selector: options[selector] for selector in selectors},
            node_namespaces=options["namespaces"],
        )
    except ValueError as error:
        raise UserError(str(error)) from error


def _parse_viz_arguments(ctx: click.Context, args: list[str]) -> list[str]:
    """Kedro-Viz 12.5 loses the options in `kedro viz --env tmall` unless `run` precedes them."""
    names_no_command = args and args[0].startswith("-") and args[0] not in ctx.help_option_names
    return type(viz).parse_args(viz, ctx, ["run", *args] if names_no_command else args)


if "viz" in sys.argv:  # slow to import
    from kedro_viz.launchers.cli.main import viz

    viz.parse_args = _parse_viz_arguments
