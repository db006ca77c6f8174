"""The models' names and settings. docs/parameters.md describes each setting."""

from dataclasses import dataclass
from typing import Literal

from mtaw.config import limited

MODELS = {
    "mtaw": "mtaw.models.mtaw:MTAW",
    "popular": "mtaw.models.popular:Popular",
    "recent_items": "mtaw.models.recent_items:RecentItems",
}
BASELINES = ("popular", "recent_items")  # in every report


@dataclass(frozen=True)
class ModelConfig:
    name: str = "mtaw"
    dimension: int = limited(100, ge=2, le=4096)
    window: int = limited(20, ge=1, le=1000)
    positions: Literal["from_last", "from_first"] = "from_last"
    input_residual: bool = True
    initial_gain: float = limited(1, gt=0, le=10)
    scale: float = limited(14, gt=0, le=40)
    input_dropout: float = limited(0.3, ge=0, le=0.9)
    interest_dropout: float = limited(0.5, ge=0, le=0.9)
    item_dropout: float = limited(0.2, ge=0, le=0.5)
