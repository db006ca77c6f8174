"""From what release 0.1.0 stored, in format 1, to today's names."""

from dataclasses import fields
from typing import Any

import numpy as np

from mtaw.arrays import Arrays
from mtaw.models.registry import model_class

# Format 1 kept the settings of all models for each, and also in the file that tuning wrote.
SETTINGS = """dimension window positions input_residual enhance_interests initial_gain scale
    input_dropout interest_dropout item_dropout graph_rounds distance_bias repeat_head candidates
    layers dropout graph_dropout neighbours reach recent_sessions"""
# Its ranker had these features, without names.
NETWORK_FEATURES = """log_probability session_logit cosine_with_current cosine_with_previous
    cosine_with_latest cosine_with_nearest"""
SIGNALS = """next previous after before next_after_same_pair after_earlier_items near_any_item
    co_visits co_visits_if_rare two_hops neighbours_of_whole_prefix closest_neighbours
    recent_neighbours best_neighbour near_in_neighbours"""
OF_PREFIX = """clicks recency faded_clicks clicks_after_current clicks_before_current
    clicks_after_same_pair prefix_length prefix_variety current_item_clicks prefix_faded_returns
    prefix_reload_share"""
OF_ITEM = "short_trend medium_trend long_trend return_rate reload_rate"
HOST_FEATURES = [
    *(f"{signal}{kind}" for kind in ("", "_share") for signal in SIGNALS.split()),
    *OF_PREFIX.split(),
    *(f"{of}_{name}" for of in ("item", "current_item") for name in OF_ITEM.split()),
]
RENAMED = {
    "items.weight": "items.ids.weight",
    "network.items.weight": "network.items.ids.weight",
    "past.items": "past_items",
    "past.session_starts": "past_session_starts",
}


def migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """If they are those of all models, keep the ones that the named model reads."""
    if not settings.keys() >= set(SETTINGS.split()):
        return settings
    read = {own.name for own in fields(model_class(settings["name"]).Config)}
    return {name: value for name, value in settings.items() if name in read}


def migrate_model(weights: Arrays, description: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """Its `fallback` is left at zero. A model folder has the clicks to fill it with."""
    config = migrate_settings(description["config"])
    weights = {RENAMED.get(name, name): values for name, values in weights.items()}
    # The rest of the event index is now worked out on loading.
    weights = {name: values for name, values in weights.items() if not name.startswith("past.")}
    if config.get("positions") == "none":
        weights.pop("positions.weight", None)
    weights["fallback"] = np.zeros(description["item_count"])
    if "past_items" in weights:
        weights["network.fallback"] = weights["fallback"]
        weights["past_times"], weights["ranker.example_count"] = np.zeros(0, int), np.zeros(())
        weights["ranker.highest"] = np.full_like(weights["ranker.mean"], np.inf)
        weights["ranker.lowest"] = -weights["ranker.highest"]
        size = min(config["candidates"], description["item_count"])
        ranker = {
            "network_features": NETWORK_FEATURES.split(),
            "host_features": HOST_FEATURES,
            "candidates": size,
            "sources": {"neighbours": int(0.3 * size)},
        }
        description = description | {"ranker": ranker}
    return weights, description | {"config": config}
