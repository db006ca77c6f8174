"""Choose the device and the precision of the softmax, and make memory cheap on a CPU."""

import ctypes
import platform

import numpy as np
import torch
from torch import Tensor

from mtaw import native
from mtaw.errors import UserError

CACHE_LINE = 64


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("training.device is cuda, but PyTorch finds no GPU. Use auto or cpu.")
    return torch.device(name)


def describe_device(name: str) -> str:
    device = choose_device(name)
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}"


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    has_kernels = device.type == "cpu" and native.library() is not None
    if name == "auto":
        fallback = "int16" if has_kernels else "float32"
        name = "bfloat16" if _has_bfloat16_instructions(device) else fallback
    if name == "int16" and not has_kernels:
        raise UserError(
            "training.precision is int16, which needs a CPU with AVX2, and g++. Use auto."
        )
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
