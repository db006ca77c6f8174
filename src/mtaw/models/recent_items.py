"""`recent_items`: the session's own items, latest first, then the popular ones."""

from collections.abc import Sequence

from torch import Tensor

from mtaw.models.popular import Popular
from mtaw.models.prefixes import Prefixes


class RecentItems(Popular):
    @property
    def window(self) -> int:
        # Not `model.window`: a baseline must not change with the model that it stands beside.
        return 1000

    def score(self, groups: Sequence[Prefixes]) -> Tensor:
        scores = super().score(groups).clone()
        parts = scores.split([len(prefixes.lengths) for prefixes in groups])
        for part, prefixes in zip(parts, groups, strict=True):
            recency = self.window - prefixes.clicks_back().clamp(min=0)
            part.scatter_reduce_(1, prefixes.items, recency.to(part.dtype), "amax")
        return scores
