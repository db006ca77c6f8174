"""Named arrays on disk: safetensors, with a description and a checksum as JSON in the header."""

import json
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from mtaw.errors import UserError
from mtaw.files import array_digest, atomic_write, digest

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
DTYPES = {"F64": "f8", "F32": "f4", "I64": "i8", "I32": "i4", "BOOL": "?"}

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


def read_arrays(path: Path, *, mapped: bool = False) -> tuple[Arrays, dict[str, Any]]:
    """`mapped` arrays are views of the file, which must then not be written over in place."""
    try:
        with safe_open(path, framework="numpy") as file:
            description = json.loads((file.metadata() or {})["mtaw"])
            names = file.offset_keys()
            arrays = _mapped(path, file) if mapped else {n: file.get_tensor(n) for n in names}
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


def _mapped(path: Path, file: Any) -> Arrays:
    """safetensors gives NumPy only copies. Its tensors lie end to end, and finish the file."""
    content, arrays = np.asarray(np.memmap(path, mode="c")), {}
    for name in reversed(file.offset_keys()):
        part = file.get_slice(name)
        shape, kind = part.get_shape(), np.dtype(DTYPES[part.get_dtype()])
        content, own = np.split(content, [len(content) - math.prod(shape) * kind.itemsize])
        arrays[name] = own.view(kind).reshape(shape)
    return arrays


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
