"""Whether the prefix has carted or ordered the candidate, and the current event's type."""

import numpy as np

from mtaw.data.events import EventType
from mtaw.data.examples import Examples
from mtaw.reranking.candidates import Shortlist
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features.group import FeatureGroup


class EventTypeFeatures(FeatureGroup):
    names = ("in_cart", "ordered", "current_is_cart", "current_is_order")

    @classmethod
    def applies_to(cls, examples: Examples) -> bool:
        return bool(examples.column("type").any())

    def __call__(self, index: EventIndex, shortlist: Shortlist) -> np.ndarray:
        query, features = shortlist.query, self.zeros(shortlist)
        if query.types.any():
            is_of_type = np.float32(query.types[..., None] == (EventType.CART, EventType.ORDER))
            is_click_on = shortlist.candidates[..., None] == query.prefixes[:, None]
            features[..., :2] = (is_click_on.astype(np.float32) @ is_of_type) > 0
            features[..., 2:] = is_of_type[:, -1:]  # type: ignore[index]
        return features
