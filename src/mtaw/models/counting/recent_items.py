"""`recent_items`: the session's own items, latest first, then the popular ones."""

from torch import Tensor

from mtaw.models.counting.popular import Popular
from mtaw.models.prefixes import Prefixes


class RecentItems(Popular):
    @property
    def window(self) -> int:
        return 1000

    def promote(self, scores: Tensor, prefixes: Prefixes) -> None:
        recency = self.window - prefixes.positions("from_last")
        scores.scatter_reduce_(1, prefixes.items, recency.to(scores.dtype), "amax")
