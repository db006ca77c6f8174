"""Choose the device and the precision of the softmax, and make memory cheap on a CPU."""

import ctypes
import logging
import os
import platform
import re

import numpy as np
import torch
from torch import Tensor

from mtaw.errors import UserError

logger = logging.getLogger(__name__)

CACHE_LINE = 64


def choose_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError("training.device is cuda, but PyTorch finds no GPU. Use auto or cpu.")
    if not _has_kernels(torch.cuda.get_device_capability(), torch.cuda.get_arch_list()):
        cause = f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()}"
        if name == "cuda":
            raise UserError(f"training.device is cuda, but {cause}. Install a build that has.")
        logger.warning("Using the CPU, because %s.", cause)
        return torch.device("cpu")
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if ranks > 1 and ranks > (gpus := torch.cuda.device_count()):
        raise UserError(
            f"torchrun started {ranks} processes on a machine with {gpus} GPU{'s' * (gpus > 1)}, "
            f"and each needs its own. Give --nproc-per-node {gpus}, or training.device:cpu."
        )
    return torch.device("cuda")


def _has_kernels(capability: tuple[int, int], architectures: list[str]) -> bool:
    """A binary (sm) runs on later cards of its own major version, and PTX (compute) on all later.

    >>> [_has_kernels(card, ["sm_75", "sm_80"]) for card in [(6, 1), (8, 6), (12, 0)]]
    [False, True, False]
    """
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    return not builds or any(  # a build for AMD's cards names none of these
        (int(major), int(minor)) <= capability and (kind != "sm" or int(major) == capability[0])
        for kind, major, minor in builds
    )


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}"


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    if name == "auto":
        name = "bfloat16" if _has_bfloat16_instructions(device) else "float32"
    return getattr(torch, name)


def _has_bfloat16_instructions(device: torch.device) -> bool:
    """Emulated bfloat16 works everywhere, but is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(
        capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16")
    )


def large_buffer(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    if device.type != "cpu":
        return torch.empty(size, dtype=dtype, device=device)
    # NumPy asks Linux for huge pages, which torch does not; they speed up the matrix products.
    memory = torch.from_numpy(np.empty(size * dtype.itemsize + CACHE_LINE, dtype=np.uint8))
    start = -memory.data_ptr() % CACHE_LINE  # MKL promises repeatable results only if aligned
    return memory[start : start + size * dtype.itemsize].view(dtype)


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_threshold = -1, -3  # from <malloc.h>
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(m_trim_threshold, 512 * 2**20)
        mallopt(m_mmap_threshold, 32 * 2**20)  # the most that it documents
