"""The models' names and settings. docs/parameters.md describes each setting."""

from dataclasses import dataclass
from typing import Literal

from mtaw.config import limited

MODELS = {
    "mtaw": "mtaw.models.mtaw:MTAW",
    "mtaw_plus": "mtaw.models.mtaw_plus.network:MTAWPlus",
    "mtaw_paper": "mtaw.models.mtaw:MTAW",  # its recipe has the paper's own settings
    "fpmc": "mtaw.models.neural.fpmc:FPMC",
    "gru4rec": "mtaw.models.neural.gru4rec:GRU4Rec",
    "narm": "mtaw.models.neural.narm:NARM",
    "stamp": "mtaw.models.neural.stamp:STAMP",
    "sasrec": "mtaw.models.neural.sasrec:SASRec",
    "nextitnet": "mtaw.models.neural.nextitnet:NextItNet",
    "sr_gnn": "mtaw.models.neural.sr_gnn:SRGNN",
    "gc_san": "mtaw.models.neural.gc_san:GCSAN",
    "gce_gnn": "mtaw.models.neural.gce_gnn:GCEGNN",
    "s2_dhcn": "mtaw.models.neural.s2_dhcn:S2DHCN",
    "item_knn": "mtaw.models.counting.item_knn:ItemKNN",
    "sequential_rules": "mtaw.models.counting.sequential_rules:SequentialRules",
    "vsknn": "mtaw.models.counting.vsknn:VSKNN",
    "popular": "mtaw.models.counting.popular:Popular",
    "recent_items": "mtaw.models.counting.recent_items:RecentItems",
}
BASELINES = ("popular", "recent_items")  # in every report
AUTO = "auto"


def contenders(name: str) -> tuple[str, ...]:
    """The models that a run trains for this `model.name`. It delivers the best on validation."""
    return ("mtaw", "mtaw_plus") if name == AUTO else (name,)


@dataclass(frozen=True)
class ModelConfig:
    name: str = "mtaw"
    dimension: int = limited(100, ge=2, le=4096)
    window: int = limited(20, ge=1, le=1000)
    positions: Literal["from_last", "from_first", "none"] = "from_last"
    input_residual: bool = True
    enhance_interests: bool = True
    initial_gain: float = limited(1, gt=0, le=10)
    scale: float = limited(14, gt=0, le=40)
    input_dropout: float = limited(0.3, ge=0, le=0.9)
    interest_dropout: float = limited(0.5, ge=0, le=0.9)
    item_dropout: float = limited(0.2, ge=0, le=0.5)
    # These are mtaw_plus's alone.
    graph_rounds: int = limited(4, ge=0, le=20)
    distance_bias: bool = True
    repeat_head: bool = True
    candidates: int | None = limited(100, ge=20, le=300)
    # The rest are the baselines' alone.
    layers: int = limited(1, ge=1, le=8)
    dropout: float = limited(0, ge=0, le=0.9)
    graph_dropout: float = limited(0, ge=0, le=0.9)
    neighbours: int = limited(100, ge=1, le=5000)
    reach: int = limited(10, ge=1, le=100)
    recent_sessions: int = limited(500, ge=1, le=10_000)

    @property
    def wants_a_ranker(self) -> bool:
        return self.name == "mtaw_plus" and self.candidates is not None
