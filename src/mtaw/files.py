"""Atomic writes, and the digests that tell one run's inputs from another's."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mtaw.errors import UserError

if TYPE_CHECKING:
    import numpy as np

SOURCE_SUFFIXES = (".py", ".jinja")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path`, whole, when the block ends without an error.

    The block may make a file of it, or a folder of files.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex}-{path.name}")
    try:
        yield scratch
        for file in filter(Path.is_file, scratch.rglob("*")) if scratch.is_dir() else [scratch]:
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        replaced = scratch.with_name(f".replaced{scratch.name}")
        # A folder cannot be replaced atomically, so the old path is moved aside first.
        if path.is_dir() or (scratch.is_dir() and path.exists()):
            path.rename(replaced)
        scratch.replace(path)
        remove(replaced)
    finally:
        remove(scratch)


def require_replaceable(path: Path, own_files: Iterable[str] = ()) -> None:
    """A folder may be replaced only if each of its files matches one of these patterns."""
    for file in sorted(path.iterdir()) if path.is_dir() else ():
        if not any(map(file.match, own_files)):
            raise UserError(
                f"{path} is a folder with other files, such as {file.name}. Name a new one."
            )


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_digest() -> str:
    """A digest of this package's source, so that results of different code are never reused."""
    package = Path(__file__).parent
    sources = [path for path in package.rglob("*") if path.suffix in SOURCE_SUFFIXES]
    return digest({path.relative_to(package).as_posix(): file_digest(path) for path in sources})


def array_digest(*arrays: "np.ndarray") -> str:
    return digest([hashlib.sha256(array.ravel().data).hexdigest() for array in arrays])


def digest(value: object) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
