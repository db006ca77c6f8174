"""One file a model. Importing this package does not load torch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from mtaw.models.config import MODELS, ModelConfig

if TYPE_CHECKING:
    from mtaw.models.base import Model


def build_model(config: ModelConfig, item_count: int, seed: int = 0) -> "Model":
    """An untrained model, whose starting weights depend only on the arguments."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return resolve_name(MODELS[config.name])(config, item_count)
