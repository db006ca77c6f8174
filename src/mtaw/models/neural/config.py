"""The settings shared by the baselines that stack layers over the items' embeddings."""

from dataclasses import dataclass

from mtaw.config import limited
from mtaw.models.base import SoftmaxModel


@dataclass(frozen=True)
class LayeredConfig(SoftmaxModel.Config):
    layers: int = limited(1, ge=1, le=8)
    input_dropout: float = limited(0.3, ge=0, le=0.9)
    dropout: float = limited(0, ge=0, le=0.9)
