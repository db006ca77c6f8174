"""Why an item is in a list, in a shop's words. It is the plainest evidence, not the model's own."""

from typing import Any

import numpy as np

from mtaw.data.events import END_OF_TIME
from mtaw.serving.events import Event
from mtaw.serving.shop import Rules, Shop

Reason = dict[str, Any] | None

CLICKS, TRENDING_ITEMS = 5, 50  # the session's latest, and the most trending


def reasons(shop: Shop, session: list[Event], items: list[str]) -> list[Reason]:
    own = list(dict.fromkeys(event.item for event in reversed(session)))
    together, trending = _from_events(shop, own[:CLICKS])
    kinds = shop.items.catalogue.kinds
    named = [name for name in kinds if "categor" in name.lower() or kinds[name] == "path"]
    column = min(named, key=lambda name: kinds[name] != "path", default=None)
    categories = [shop.items.value(column, item) for item in own[:CLICKS]] if column else []

    def reason(item: str) -> Reason:
        if item in own:
            return {"kind": "in_session"}
        if item in together:
            return {"kind": "viewed_together", "item": together[item][1]}
        if column and (value := shop.items.value(column, item)) and value in categories:
            shown = " / ".join(value) if isinstance(value, list) else str(value)
            return {"kind": "same_category", "value": shown}
        return {"kind": "trending"} if item in trending else None

    return list(map(reason, items))


def _from_events(shop: Shop, clicks: list[str]) -> tuple[dict[str, tuple[float, str]], set[str]]:
    """For each co-visited item, its strength and its closest click; and what is trending."""
    (popular,) = shop.recommend([[]], [], TRENDING_ITEMS, Rules())
    together: dict[str, tuple[float, str]] = {}
    if events := shop.scorer.events:
        from mtaw.reranking.rules import co_visits

        for click in filter(shop.items.indices.__contains__, clicks):
            prefix = np.array([shop.items.indices[click]])
            for index, strength in zip(*co_visits(events.index, prefix, END_OF_TIME), strict=True):
                item = shop.items.ids[index]
                together[item] = max(together.get(item, (0, "")), (strength, click))
    return together, {item for item, _ in popular}
