"""The best few of many items, and which items may be among them.

Shapes: B prefixes, N items, K items in a list.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mtaw.errors import UserError

COLUMNS_PER_RUN = 64
NO_ITEM = -1


class Ranked(NamedTuple):
    """Best first. A list with too few items ends in `NO_ITEM`, scored minus infinity."""

    items: Tensor  # [B, K]
    scores: Tensor  # [B, K]


class Filter(NamedTuple):
    """The items that may be listed."""

    allowed: Tensor | None = None  # [N]: false for an item that no list may hold
    seen: Tensor | None = None  # [B, any number]: the items that each row's list may not hold

    def on_block(self, scores: Tensor, first_item: int) -> Tensor:
        """For the scores of consecutive items, in place."""
        width = scores.shape[1]
        if self.allowed is not None:
            scores.masked_fill_(~self.allowed[first_item : first_item + width], -math.inf)
        if self.seen is not None:
            columns = self.seen - first_item
            ceilings = torch.where((columns >= 0) & (columns < width), -math.inf, math.inf)
            scores.scatter_reduce_(1, columns.clamp(0, width - 1), ceilings, "amin")
        return scores


EVERY_ITEM = Filter()


def top_k(blocks: Iterable[Tensor], k: int, only: Filter = EVERY_ITEM) -> Ranked:
    """The columns with each row's `k` highest scores. Of equal scores, the lower column wins.

    The blocks stand side by side.

    >>> top_k([torch.tensor([[1.0, 5.0, 1.0]]), torch.tensor([[5.0, 1.0]])], k=3).items.tolist()
    [[1, 3, 0]]
    """
    leaders, offset = None, 0
    for scores in blocks:
        best, columns = _contenders(only.on_block(scores, offset), k, leaders)
        columns = columns + offset
        if leaders is not None:
            best = torch.cat([leaders.scores, best], 1)
            columns = torch.cat([leaders.items, columns], 1)
        places = _stable_top(best, k)
        leaders = Ranked(columns.gather(1, places), best.gather(1, places))
        offset += scores.shape[1]
    assert leaders is not None
    return Ranked(leaders.items.masked_fill(leaders.scores == -math.inf, NO_ITEM), leaders.scores)


def _contenders(scores: Tensor, k: int, leaders: Ranked | None) -> tuple[Tensor, Tensor]:
    """Some scores and their columns, in order, among which are all that can reach the top `k`.

    Finding the peak of each run of columns is far quicker than selecting, and only the `k` runs
    with the highest peaks matter, or fewer if fewer beat the leaders so far.
    """
    if filling := -scores.shape[1] % COLUMNS_PER_RUN:
        scores = F.pad(scores, (0, filling), value=-math.inf)
    peaks = scores.unflatten(1, (-1, COLUMNS_PER_RUN)).amax(dim=2)
    if peaks.isnan().any():
        raise UserError("The model gives scores that are not numbers. Train it again.")
    if leaders is not None and leaders.scores.shape[1] == k:
        k = min(k, max(1, int((peaks > leaders.scores[:, -1:]).sum(dim=1).max())))
    runs = _stable_top(peaks, k).sort().values
    within = torch.arange(COLUMNS_PER_RUN, device=scores.device)
    columns = (COLUMNS_PER_RUN * runs[:, :, None] + within).flatten(1)
    return scores.gather(1, columns), columns


def _stable_top(scores: Tensor, k: int) -> Tensor:
    best, places = scores.topk(min(k + 1, scores.shape[1]))
    # `topk` orders ties as it likes, so the few rows that have any are sorted in full.
    tied = (best[:, 1:] == best[:, :-1]).any(dim=1)
    if tied.any():
        places[tied, :k] = scores[tied].argsort(dim=1, descending=True, stable=True)[:, :k]
    return places[:, :k]
