"""Keep a list from holding too many items of one category or brand."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from mtaw.data.schema import NO_ITEM
from mtaw.inference.filters import Filter
from mtaw.inference.scorer import Lists

Cap = tuple[np.ndarray, int]  # each item's group or -1, and the most items of one group


def longer(k: int) -> int:
    """How many items to ask for, so that `k` are usually left."""
    return max(2 * k, 100)


def capped(
    first: Lists,
    ask: Callable[[np.ndarray, int, Filter], Lists],  # for these rows, this many items
    k: int,
    allowed: Filter,
    caps: list[Cap],
) -> Lists:
    """A list that comes short is filled from further ones, in which the full groups are blocked."""
    shape = len(first.items), k
    items, scores = np.full(shape, NO_ITEM), np.full(shape, -np.inf, np.float32)
    for row in range(len(items)):
        offered, of_offered, size = first.items[row], first.scores[row], 0
        counts: list[Counter[int]] = [Counter() for _ in caps]
        while True:
            for item, score in zip(offered[offered != NO_ITEM], of_offered, strict=False):
                groups = [int(of_items[min(item, len(of_items) - 1)]) for of_items, _ in caps]
                own = list(zip(counts, groups, caps, strict=True))
                if size < k and all(g < 0 or count[g] < most for count, g, (_, most) in own):
                    items[row, size], scores[row, size], size = item, score, size + 1
                    for count, group, _ in own:
                        count[group] += 1
            if size == k or np.count_nonzero(offered != NO_ITEM) < longer(k):
                break
            left = _without_full_groups(allowed, items[row, :size], counts, caps)
            (offered,), (of_offered,), _ = ask(np.array([row]), longer(k), left)
            if (
                len(offered) and of_offered[0] > scores[row, size - 1]
            ):  # each list has its own scale
                of_offered = of_offered - of_offered[0] + scores[row, size - 1]
                of_offered = np.minimum(of_offered, scores[row, size - 1])
    return Lists(items, scores, first.is_fallback)


def _without_full_groups(
    allowed: Filter, listed: np.ndarray, counts: list[Counter[int]], caps: list[Cap]
) -> Filter:
    everything = np.arange(max(len(allowed.mask), len(caps[0][0]), listed.max() + 2))
    mask = allowed.allows(everything)
    mask[listed] = False
    for count, (groups, most) in zip(counts, caps, strict=True):
        full = [group for group, size in count.items() if group >= 0 and size >= most]
        mask[: len(groups)] &= ~np.isin(groups, full)
    return Filter(mask, allowed.scored)
