"""C++ kernels that speed up training on x86 processors. Each has a plain PyTorch twin.

They are compiled on first use, in a few seconds, with the compiler that `CXX` names. Scoring
never uses them.
"""

import ctypes
import logging
import os
import shlex
import subprocess
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from mtaw.files import atomic_write, digest

logger = logging.getLogger(__name__)

_FOLDER = Path(__file__).parent
_FLAGS = ["-std=c++17", "-O3", "-march=native", "-mprefer-vector-width=512", "-fopenmp"]
_FLAGS += ["-fno-math-errno", "-fno-trapping-math", "-fPIC"]


@cache
def library() -> ctypes.CDLL | None:
    """None where there is no compiler, or no kernel for the processor."""
    compiler, *options = shlex.split(os.environ.get("CXX") or "c++")
    command = [compiler, *_FLAGS, *options]
    try:
        # Its macros name the compiler and the instructions, so machines can share a home folder.
        macros = _run([*command, "-dM", "-E", "-x", "c++", os.devnull])
        sources = [_FOLDER / "vectors.h", *sorted(_FOLDER.glob("*.cpp"))]
        key = digest(
            [command, sorted(macros.splitlines()), [s.read_text("utf-8") for s in sources]]
        )
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mtaw"
        path = folder / f"kernels-{key[:16]}.so"
        if not path.exists():
            with atomic_write(path) as scratch:
                # As one unit, so that the large header of intrinsics is parsed once.
                includes = [part for source in sources for part in ("-include", source)]
                _run([*command, *includes, "-shared", "-o", scratch, "-x", "c++", os.devnull])
        kernels = ctypes.CDLL(str(path))
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        logger.info(
            "Training in plain PyTorch. With g++ and AVX2, it would be about twice as fast."
        )
        logger.debug("%s %s", error, getattr(error, "stderr", ""))
        return None
    kernels.workspace_bytes.restype = ctypes.c_int64
    return kernels


def can_take(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and library() is not None


def call(name: str, *arguments: Tensor | int | float) -> int:
    """A kernel's first parameter is the number of threads; the others follow `arguments`."""
    return getattr(library(), name)(*map(_to_c, (torch.get_num_threads(), *arguments)))


def _to_c(value: Tensor | int | float) -> ctypes.c_void_p | ctypes.c_int64 | ctypes.c_float:
    if isinstance(value, Tensor):
        assert value.is_cpu
        assert value.is_contiguous()
        return ctypes.c_void_p(value.data_ptr())
    return ctypes.c_int64(value) if isinstance(value, int) else ctypes.c_float(value)


def _run(command: list) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
