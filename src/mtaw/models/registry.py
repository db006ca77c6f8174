"""The models by name. A model's file, and torch, are imported only when its class is asked for."""

from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from mtaw.plugins import load_class

if TYPE_CHECKING:
    from mtaw.models.base import Model

MODELS = {
    "mtaw": "mtaw:MTAW",
    "mtaw_plus": "mtaw_plus.network:MTAWPlus",
    "mtaw_paper": "mtaw:MTAW",  # its recipe has the paper's own settings
    "fpmc": "neural.fpmc:FPMC",
    "gru4rec": "neural.gru4rec:GRU4Rec",
    "narm": "neural.narm:NARM",
    "stamp": "neural.stamp:STAMP",
    "sasrec": "neural.sasrec:SASRec",
    "nextitnet": "neural.nextitnet:NextItNet",
    "sr_gnn": "neural.sr_gnn:SRGNN",
    "gc_san": "neural.gc_san:GCSAN",
    "gce_gnn": "neural.gce_gnn:GCEGNN",
    "s2_dhcn": "neural.s2_dhcn:S2DHCN",
    "item_knn": "counting.item_knn:ItemKNN",
    "sequential_rules": "counting.sequential_rules:SequentialRules",
    "vsknn": "counting.vsknn:VSKNN",
    "popular": "counting.popular:Popular",
    "recent_items": "counting.recent_items:RecentItems",
}
BASELINES = ("popular", "recent_items")  # in every report
AUTO = "auto"


def contenders(name: str) -> tuple[str, ...]:
    """The models that a run trains for this `model.name`. It delivers the best on validation."""
    return ("mtaw", "mtaw_plus") if name == AUTO else (name,)


def model_class(name: str) -> type["Model"]:
    from mtaw.models.base import Model

    path = f"mtaw.models.{MODELS[name]}" if name in MODELS else name
    return load_class(path, Model)  # type: ignore[type-abstract]


def file_name(name: str) -> str:
    """
    >>> file_name("my.module:Model")
    'my.module%3AModel.safetensors'
    """
    return f"{quote(name, safe='')}.safetensors"


def build_model(settings: dict[str, Any], item_count: int, seed: int = 0) -> "Model":
    """An untrained model, whose starting weights depend only on the arguments.

    `settings` are its `name`, and any fields of its class's `Config`.
    """
    from mtaw.randomness import seeded

    model = model_class(settings["name"])
    with seeded(seed):
        return model(model.Config(**settings), item_count)
