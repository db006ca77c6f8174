"""A seeded, simulated shop log, so that the project runs without any download.

Visitors browse one category, where a few items are far more popular than the rest. After a
click they go on to one of the item's companions, return to an item they have seen, pick
another from the category, or wander off to anything.
"""

import numpy as np
import pandas as pd

from mtaw.data.config import SimulationConfig

ITEMS_PER_CATEGORY = 20
COMPANIONS_PER_ITEM = 3
MOVE_PROBABILITIES = [0.5, 0.2, 0.25, 0.05]  # companion, return, same category, anything
MEAN_CLICKS, MAX_CLICKS = 5, 30
DAYS = 30
OPENING = np.datetime64("2024-01-01T00:00:00")


def simulate_shop_log(config: SimulationConfig) -> pd.DataFrame:
    random = np.random.default_rng(config.seed)
    items = _walk(config, random)  # [sessions, MAX_CLICKS]
    lengths = random.geometric(1 / MEAN_CLICKS, config.sessions)
    starts = random.integers(DAYS * 86_400, size=config.sessions)
    seconds = starts[:, None] + random.integers(5, 180, items.shape).cumsum(axis=1)
    session, step = np.nonzero(np.arange(MAX_CLICKS) < lengths[:, None])
    log = pd.DataFrame(
        {
            "session_id": np.char.mod("simulated-%d", session),
            "item_id": np.char.mod("SKU-%04d", items[session, step]),
            "timestamp": OPENING + seconds[session, step],
        }
    )
    return log.sort_values("timestamp", kind="stable")


def _walk(config: SimulationConfig, random: np.random.Generator) -> np.ndarray:
    popularity = 1 / np.arange(1, ITEMS_PER_CATEGORY + 1)
    popularity /= popularity.sum()

    def in_category_of(item: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        place = random.choice(ITEMS_PER_CATEGORY, item.shape, p=weights)
        return (item - item % ITEMS_PER_CATEGORY + place) % config.items

    companions = in_category_of(np.indices((config.items, COMPANIONS_PER_ITEM))[0], None)
    count = config.sessions
    items = np.empty((count, MAX_CLICKS), dtype=np.int64)
    items[:, 0] = in_category_of(random.integers(config.items, size=count), popularity)
    for step in range(1, MAX_CLICKS):
        moves = [
            companions[items[:, step - 1], random.integers(COMPANIONS_PER_ITEM, size=count)],
            items[np.arange(count), random.integers(step, size=count)],
            in_category_of(items[:, 0], popularity),
            random.integers(config.items, size=count),
        ]
        items[:, step] = np.choose(random.choice(len(moves), count, p=MOVE_PROBABILITIES), moves)
    return items
