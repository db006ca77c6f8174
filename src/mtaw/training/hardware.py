"""Choose the device, and the precision of the softmax on it."""

import torch

from mtaw.errors import UserError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("training.device is cuda, but PyTorch finds no GPU. Use auto or cpu.")
    return torch.device(name)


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
