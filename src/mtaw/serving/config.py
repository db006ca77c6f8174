"""Settings of the pipelines that use a saved model, and the limits on a request."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mtaw.config import limited

MAX_K = 1000
MAX_SESSION_CLICKS = 1000
MAX_OBSERVED_EVENTS = 1_000_000  # a recommender then drops the older half
HISTORY_DAYS = 180


@dataclass(frozen=True)
class SavedModelConfig:
    model: str | None = limited(None, min_length=1)

    @property
    def folder(self) -> Path:
        return Path(str(self.model)).expanduser()


@dataclass(frozen=True)
class EvaluateConfig(SavedModelConfig):
    k: int = limited(20, ge=1, le=MAX_K)


@dataclass(frozen=True)
class RecommendConfig(SavedModelConfig):
    k: int = limited(20, ge=1, le=MAX_K)
    format: Literal["parquet", "csv"] = "parquet"
    exclude_seen: bool = False
    allow: str | list[str] | None = None
    allow_file: str | None = limited(None, min_length=1)
    block: str | list[str] | None = None
    block_file: str | None = limited(None, min_length=1)
    where: dict[str, Any] | None = None
    at_most: dict[str, int] | None = None


@dataclass(frozen=True)
class UpdateConfig(SavedModelConfig):
    force: bool = False
    history_days: int | None = limited(None, ge=1, le=36_500)
    epochs: int = limited(1, ge=1)
    replay: float = limited(40, ge=0, le=1000)
    learning_rate_share: float = limited(0.5, gt=0, le=10)
