"""Named arrays on disk: safetensors, with a description and a checksum as JSON in the header."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from mtaw.errors import UserError
from mtaw.files import array_digest, atomic_write, digest

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2

Arrays = dict[str, np.ndarray]


def write_arrays(path: Path, arrays: Arrays, description: dict[str, Any]) -> None:
    arrays = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    description = json.loads(json.dumps(description | {"format_version": FORMAT_VERSION}))
    header = json.dumps(description | {"checksum": _checksum(arrays, description)})
    with atomic_write(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        save_file(arrays, scratch, metadata={"mtaw": header})
        scratch.chmod(usual_mode)  # safetensors hides it from others, such as a server's account


def read_arrays(path: Path) -> tuple[Arrays, dict[str, Any]]:
    try:
        with safe_open(path, framework="numpy") as file:
            description = json.loads((file.metadata() or {})["mtaw"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version, checksum = description["format_version"], description.pop("checksum", None)
    except (SafetensorError, KeyError, ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged, or was not written by mtaw: {error}") from error
    if version > FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer mtaw. Upgrade to open it.")
    if (version > 1 or checksum) and checksum != _checksum(arrays, description):
        raise UserError(f"{path} is damaged: it does not match its checksum.")
    return arrays, description


def read_if_sound(path: Path) -> tuple[Arrays, dict[str, Any]] | None:
    """For a file that only saves work, which can be done again."""
    try:
        return read_arrays(path) if path.exists() else None
    except UserError as error:
        logger.warning("Starting afresh. %s", error)
        return None


def with_room(values: np.ndarray, size: int, filling: int = 0) -> np.ndarray:
    """The array itself if it has that many rows, or else a longer copy."""
    if size <= len(values):
        return values
    longer = np.zeros(size + size // 2, values.dtype)
    longer[: len(values)] = values
    if filling:
        longer[len(values) :] = filling
    return longer


def _checksum(arrays: Arrays, description: dict[str, Any]) -> str:
    contents = {name: [str(a.dtype), a.shape, array_digest(a)] for name, a in arrays.items()}
    return digest([contents, description])
