"""Settings of the data stages. docs/parameters.md describes each."""

from dataclasses import dataclass, field
from typing import Literal

from mtaw.config import limited


@dataclass(frozen=True)
class ColumnsConfig:
    """The log's name for each column. `None` tries the usual names; "" ignores the column."""

    item: str | None = None
    time: str | None = None
    date: str | None = None
    session: str | None = None
    visitor: str | None = None
    order: str | None = None
    event: str | None = None
    site: str | None = None


Names = str | list[str] | None


@dataclass(frozen=True)
class AttributesConfig:
    """The product table's columns. The kind of any that is not named here is inferred."""

    item: str | None = limited(None, min_length=1)
    categories: Names = None
    paths: Names = None
    tags: Names = None
    numbers: Names = None
    text: Names = None
    ignore: Names = None
    encoding: str | None = None
    from_log: bool = True


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else names or []


@dataclass(frozen=True)
class DownloadConfig:
    url: str
    sha256: dict[str, str]  # by file name


@dataclass(frozen=True)
class SimulationConfig:
    sessions: int = limited(3000, ge=10)
    items: int = limited(300, ge=20)
    seed: int = limited(0, ge=0)


@dataclass(frozen=True)
class DataConfig:
    path: str | None = limited(None, min_length=1)
    test_path: str | None = limited(None, min_length=1)
    catalogue: str | None = limited(None, min_length=1)
    attributes: AttributesConfig = field(default_factory=AttributesConfig)
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)
    column_names: list[str] | None = limited(None, min_length=3)
    event_types: str | list[str] | None = limited(None, min_length=1)
    require_event_types: bool = True
    item_lists: Literal["auto", "clicks"] = "auto"
    zero_is_no_id: list[Literal["session", "visitor"]] | None = None
    time_format: str | None = None
    date_order: Literal["auto", "day_first", "month_first"] = "auto"
    encoding: str = "utf-8"
    separator: str | None = limited(None, min_length=1, max_length=10)
    escape: str | None = limited(None, min_length=1, max_length=1)
    max_unreadable_share: float = limited(0.01, ge=0, le=0.25)
    download: DownloadConfig | None = None
    simulation: SimulationConfig | None = field(default_factory=SimulationConfig)


def event_type_names(types: Names) -> list[str]:
    """`data.event_types` as a list, in lower case."""
    return [name.lower() for name in as_list(types)]


@dataclass(frozen=True)
class SessionsConfig:
    by: Literal["auto", "id", "gap"] = "auto"
    gap_seconds: float = limited(1800, gt=0, le=1e9)
    recipe: Literal["leak_free", "published"] = "leak_free"
    duplicates: Literal["auto", "keep", "drop"] = "auto"
    steps: Literal["auto", "time", "order"] = "auto"
    stray_times: Literal["drop", "keep"] = "drop"
    bot_clicks: int | None = limited(10_000, ge=2)
    min_clicks: int = limited(2, ge=2)
    max_clicks: int | None = limited(None, ge=2)
    min_item_clicks: int | None = limited(None, ge=1)
    max_id: int | None = None
    test_share: float = limited(0.1, gt=0, lt=1)
    test_seconds: float | None = limited(None, gt=0, le=1e9)
    training_share: float = limited(1, gt=0, le=1)
    validation_share: float | None = limited(None, gt=0, lt=1)

    @property
    def fewest_item_clicks(self) -> int:
        return self.min_item_clicks or (5 if self.recipe == "published" else 1)


@dataclass(frozen=True)
class PrefixesConfig:
    min_clicks: int = limited(1, ge=1)


@dataclass(frozen=True)
class EngineConfig:
    name: Literal["duckdb", "spark"] = "duckdb"
    threads: int | None = limited(None, ge=1, le=1024)
    memory_mb: int | None = limited(None, ge=100)
    spark: dict[str, str | bool] = field(default_factory=dict)
