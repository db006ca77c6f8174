"""The `mtaw` command, which needs no checkout. Each part imports only what it uses."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from mtaw import __version__
from mtaw.config import CONF
from mtaw.errors import UserError
from mtaw.project.listing import list_models
from mtaw.project.registry import FOLDER, MODELS_LAYER, ModelRegistry
from mtaw.project.versions import NAME_PATTERN
from mtaw.server.config import DEFAULT_EVENTS, ServerConfig
from mtaw.serving.config import HISTORY_DAYS


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """From a click log to next-item recommendations."""


@main.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Train, evaluate, recommend or update: `kedro run`, writing to ./data."""
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(CONF / "logging.yml"))  # read on import
    os.environ["KEDRO_DISABLE_TELEMETRY"] = "true"
    from kedro.framework.project import configure_project, settings

    from mtaw import cli

    configure_project("mtaw")
    # Kedro-Viz's hooks would complain that this is no project's folder.
    settings.set("DISABLE_HOOKS_FOR_PLUGINS", (*settings.DISABLE_HOOKS_FOR_PLUGINS, "kedro-viz"))
    cli.cli.main(["run", *arguments], "mtaw", default_map={"run": {"conf_source": str(CONF)}})


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--catalogue", type=click.Path(path_type=Path), help="A product table, which may change."
)
@click.option(
    "--events",
    envvar="MTAW_EVENTS",
    show_envvar=True,
    help=f"The event log: a SQLite file or a redis:// URL. By default, ./{DEFAULT_EVENTS}.",
)
@click.option(
    "--keep-days",
    default=HISTORY_DAYS,
    show_default=True,
    type=click.IntRange(1, 36_500),
    help="How long the log keeps an event.",
)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1, 256))
@click.option("--behind-proxy", is_flag=True, help="A proxy checks who may reach this server.")
@click.option("--origin", "origins", multiple=True, help="A site whose pages may call it (CORS).")
def serve(**options: Any) -> None:
    """Answer HTTP requests with the model in FOLDER, and with any that replaces it.

    If MTAW_API_KEY is set, requests need that key.
    """
    from mtaw.server import run

    with _plain_errors():
        run.serve(ServerConfig(**options, api_key=os.environ.get("MTAW_API_KEY", "").strip()))


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
def export(folder: Path, file: Path) -> None:
    """Write the `mtaw` model in FOLDER to FILE as ONNX."""
    from mtaw.serving.standalone import export_onnx

    with _plain_errors():
        export_onnx(folder, file)
    click.echo(f"Wrote {file}. In onnxruntime it gives the model's own scores.")


@main.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
def convert(old: Path, new: Path) -> None:
    """Write the format 1 folder OLD again as NEW, which is served without torch."""
    from mtaw.artifacts import folder

    with _plain_errors():
        folder.convert(old, new)
    click.echo(f"Wrote {new}.")


def _of_a_run_name(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command the registry of the run that its options name."""

    @click.option("--name", default="default", show_default=True, help="The run.name.")
    @click.option("--data", default="data", show_default=True, help="The project's data folder.")
    @wraps(command)
    def with_registry(name: str, data: str, **arguments: Any) -> None:
        registry = ModelRegistry(Path(data), name)
        with _plain_errors():
            if not re.fullmatch(NAME_PATTERN, name) or not registry.versions():
                names = sorted(
                    {p.parts[-3] for p in Path(data).glob(f"{MODELS_LAYER}/*/*/{FOLDER}")}
                )
                raise UserError(f"{data} has no model under --name {name}. Its names: {names}.")
            command(registry, **arguments)

    return with_registry


@main.command()
@_of_a_run_name
def models(registry: ModelRegistry) -> None:
    """List a run name's models, with their figures and parents."""
    click.echo(list_models(registry))


@main.command()
@click.argument("version", required=False)
@_of_a_run_name
def rollback(registry: ModelRegistry, version: str | None) -> None:
    """Put the model before into use, or the one with this VERSION or id."""
    click.echo(f"The model in use is now that of version {registry.roll_back(version)}.")


@main.command()
@click.option(
    "--keep", required=True, type=click.IntRange(1), help="How many of the latest models to keep."
)
@_of_a_run_name
def prune(registry: ModelRegistry, keep: int) -> None:
    """Delete all files of the older trainings and updates, but never the model in use."""
    deleted = registry.prune(keep)
    click.echo("\n".join(f"Deleted {version}" for version in deleted) or "Nothing to delete.")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
