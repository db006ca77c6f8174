"""A user's own models and losses, named as `package.module:Class`."""

import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar

from mtaw.errors import UserError
from mtaw.files import digest, file_digest

T = TypeVar("T")


def is_plugin(name: str) -> bool:
    return ":" in name


def load_class(name: str, base: type[T]) -> type[T]:
    if not name.startswith("mtaw."):
        _search_the_working_folder()
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{name} cannot be imported: {error}. Its module must be installed, or in the current "
            "folder."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{name} must be a subclass of {base.__module__}.{base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise UserError(f"{name} must define {' and '.join(missing)}.")
    return found


def plugin_digest(names: Iterable[str]) -> str:
    """Of the source of their packages, so that nothing that an earlier edit made is reused."""
    files: list[Path] = []
    for package in sorted({name.split(":")[0].split(".")[0] for name in filter(is_plugin, names)}):
        _search_the_working_folder()
        if package.isidentifier() and package != "__main__" and (spec := find_spec(package)):
            folders = spec.submodule_search_locations or []
            files += sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
            files += [Path(spec.origin)] if spec.origin and spec.has_location else []
    return digest([file_digest(file) for file in files if file.is_file()])


def _search_the_working_folder() -> None:
    """As `python -m` does, and a console script such as `kedro` does not."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
