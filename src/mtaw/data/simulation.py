"""A seeded, simulated shop, so that the project runs without any download.

Visitors browse one category, most often their favourite, where a few items are far more popular
than the rest. After a click they go on to another item of the same product line, return to an item
they have seen, pick another from the category, or wander off to anything. A line's items share a
brand and a word of their titles. Some products launch late in the log, and a few never do.
"""

import numpy as np
import pandas as pd

from mtaw.data.config import SimulationConfig

ITEMS_PER_CATEGORY, ITEMS_PER_LINE = 20, 4
MOVE_PROBABILITIES = [0.5, 0.2, 0.25, 0.05]  # same line, return, same category, anything
MEAN_CLICKS, MAX_CLICKS = 5, 30
SESSIONS_PER_VISITOR, LOYALTY = 2, 0.7  # the chance that a session is in the favourite category
CART_PROBABILITY, PURCHASE_PROBABILITY = 0.4, 0.6  # on returning to an item
LATE_SHARE, UNSEEN_SHARE = 0.06, 0.03  # of the products
DAY, DAYS, FIRST_LAUNCH_DAY = 86_400, 30, 24
OPENING = np.datetime64("2024-01-01T00:00:00")

DEPARTMENTS = {
    "Outdoor": ["Tent", "Backpack", "Lantern", "Hammock", "Stove"],
    "Clothing": ["Jacket", "Sweater", "Boot", "Shirt", "Glove"],
    "Kitchen": ["Kettle", "Skillet", "Teapot", "Blender", "Grinder"],
}
SYLLABLES = ["al", "bri", "cor", "del", "fen", "gal", "hol", "jun", "lor", "mar", "nor", "tam"]
COLOURS = ["Black", "Blue", "Green", "Red"]


def simulate_shop(config: SimulationConfig) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The shop's log, and its product table."""
    random = np.random.default_rng(config.seed)
    categories = -(-config.items // ITEMS_PER_CATEGORY)
    # Each row has the items of one line. Those past the last item stand for the first ones.
    shelves = np.arange(categories * ITEMS_PER_CATEGORY).reshape(categories, -1)
    lines = random.permuted(shelves, axis=1).reshape(-1, ITEMS_PER_LINE)
    launches = _launch_times(config.items, random)
    return _log(config, lines, launches, random), _products(lines, launches, random)


def simulate_shop_log(config: SimulationConfig) -> pd.DataFrame:
    return simulate_shop(config)[0]


def _launch_times(items: int, random: np.random.Generator) -> np.ndarray:
    """In seconds. The first item of a category, its best seller, is there from the start."""
    others = random.permutation(np.flatnonzero(np.arange(items) % ITEMS_PER_CATEGORY))
    late, unseen = round(LATE_SHARE * items), round(UNSEEN_SHARE * items)
    launches = np.zeros(items)
    launches[others[:late]] = random.uniform(FIRST_LAUNCH_DAY, DAYS - 1, late) * DAY
    launches[others[late : late + unseen]] = np.inf
    return launches


def _log(
    config: SimulationConfig, lines: np.ndarray, launches: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    count = config.sessions
    starts = random.integers(DAYS * DAY, size=count)
    visitors = random.integers(count // SESSIONS_PER_VISITOR, size=count)
    favourites, whims = random.integers(config.items, size=(2, count))
    near = np.where(random.random(count) < LOYALTY, favourites[visitors], whims)
    items = _walk(near, starts, lines, launches, random)  # [sessions, MAX_CLICKS]
    lengths = random.geometric(1 / MEAN_CLICKS, count)
    seconds = starts[:, None] + random.integers(5, 180, items.shape).cumsum(axis=1)
    session, step = np.nonzero(np.arange(MAX_CLICKS) < lengths[:, None])
    log = pd.DataFrame(
        {
            "session_id": np.char.mod("simulated-%d", session),
            "item_id": np.char.mod("SKU-%04d", items[session, step]),
            "timestamp": OPENING + seconds[session, step],
            "visitor_id": np.char.mod("visitor-%d", visitors)[session],
            "event_type": _event_types(session * config.items + items[session, step], random),
        }
    )
    return log.sort_values("timestamp", kind="stable")


def _walk(
    near: np.ndarray,
    starts: np.ndarray,
    lines: np.ndarray,
    launches: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """The items of sessions that begin at `starts`, each in the category of its item in `near`."""
    count, item_count, places = len(near), len(launches), lines.ravel().argsort()
    popularity = 1 / np.arange(1, ITEMS_PER_CATEGORY + 1)
    popularity /= popularity.sum()

    def in_category() -> np.ndarray:
        place = random.choice(ITEMS_PER_CATEGORY, count, p=popularity)
        return near - near % ITEMS_PER_CATEGORY + place

    def in_line_of(item: np.ndarray) -> np.ndarray:
        line, place = np.divmod(places[item], ITEMS_PER_LINE)
        return lines[line, (place + random.integers(1, ITEMS_PER_LINE, count)) % ITEMS_PER_LINE]

    def on_sale(item: np.ndarray) -> np.ndarray:
        item = item % item_count
        return np.where(launches[item] <= starts, item, item - item % ITEMS_PER_CATEGORY)

    items = np.empty((count, MAX_CLICKS), dtype=np.int64)
    items[:, 0] = on_sale(in_category())
    for step in range(1, MAX_CLICKS):
        moves = [
            in_line_of(items[:, step - 1]),
            items[np.arange(count), random.integers(step, size=count)],
            in_category(),
            random.integers(item_count, size=count),
        ]
        chosen = random.choice(len(moves), count, p=MOVE_PROBABILITIES)
        items[:, step] = on_sale(np.choose(chosen, moves))
    return items


def _event_types(pairs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`pairs` numbers each event's session and item. An item is viewed, added, then bought."""
    chance = random.random((2, len(pairs)))
    may_add = pd.Series(pairs).duplicated() & (chance[0] < CART_PROBABILITY)
    is_in_cart = may_add.groupby(pairs).cumsum() > may_add
    is_bought = is_in_cart & (chance[1] < PURCHASE_PROBABILITY)
    return np.select([is_bought, may_add], ["purchase", "cart"], "view")


def _products(lines: np.ndarray, launches: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    def invented_names(count: int, syllables: int) -> list[str]:
        return ["".join(parts).title() for parts in random.choice(SYLLABLES, (count, syllables))]

    nouns = [(department, noun) for department, own in DEPARTMENTS.items() for noun in own]
    brands = random.choice(invented_names(len(lines) // 3, 2), len(lines))
    line_names, prices = invented_names(len(lines), 3), random.lognormal(3.7, 0.6, len(lines))
    # Half of the products that no one clicks are sold out. The others are new today.
    sold_out = {*np.flatnonzero(np.isinf(launches))[1::2]}
    rows = []
    for item, place in enumerate(lines.ravel().argsort()[: len(launches)].tolist()):
        line, colour = divmod(place, ITEMS_PER_LINE)
        series, kind = divmod(item // ITEMS_PER_CATEGORY, len(nouns))
        department, noun = nouns[kind]
        rows.append(
            (
                f"SKU-{item:04d}",
                f"{brands[line]} {line_names[line]} {noun}, {COLOURS[colour]}",
                f"{department} > {noun}s" + (f" > Series {series + 1}" if series else ""),
                brands[line],
                round(prices[line] * random.uniform(0.9, 1.1), 2),
                item not in sold_out,
            )
        )
    return pd.DataFrame(
        rows, columns=["item_id", "title", "category", "brand", "price", "in_stock"]
    )
