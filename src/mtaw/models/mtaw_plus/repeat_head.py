"""Visitors return to what they have seen.

The softmax over the catalogue weighs 1 in all. The head gives each item of the prefix a further
weight, and an item's probability is its share of the sum.

Shapes: B prefixes, T clicks, N items, d dimensions.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.prefixes import Prefixes

NEVER = -1e4  # a log weight whose gradients, unlike those of minus infinity, are numbers
# Filtering keeps an item for its clicks in later periods too. A lower count would betray those.
LEAST_CLICKS = 5


class RepeatHead(nn.Module):
    popularity: Tensor  # [N]

    def __init__(self, item_count: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(11, 32), nn.ReLU(), nn.Linear(32, 1))
        self.register_buffer("popularity", torch.zeros(item_count))

    def fit(self, examples: Examples) -> None:
        clicks = torch.bincount(torch.from_numpy(examples.clicks), minlength=len(self.popularity))
        self.popularity.copy_(clicks.clamp(min=LEAST_CLICKS).log() / 3 - 1)

    def forward(self, prefixes: Prefixes, clicks: Tensor, sessions: Tensor) -> Tensor:
        """[B, T]: an item's log weight, at its latest click. The vectors are of length 1."""
        items, back = prefixes.by_prefix(prefixes.items), prefixes.clicks_back()
        is_click, last = back >= 0, prefixes.lengths[:, None] - 1
        same = (items[:, :, None] == items[:, None]) & is_click[:, None]
        is_latest = is_click & ~same.triu(1).any(dim=2)
        counts = same.sum(dim=2).clamp_(min=1).log()
        queries = torch.cat([sessions[:, None], prefixes.at_last_click(clicks)], dim=1)
        features = torch.broadcast_tensors(
            *(queries @ prefixes.by_prefix(clicks).mT).unbind(dim=1),
            counts,
            back.clamp(min=0).log1p(),
            back == 0,
            back == 1,
            F.pad(items == items.gather(1, last), (1, -1)),  # it followed the last click's item
            self.popularity[items],
            last.log1p(),
            counts.gather(1, last),
            is_latest.sum(dim=1, keepdim=True) / (last + 1),
        )
        log_weights = 4 * self.layers(torch.stack(features, dim=2)).squeeze(2) - 2
        return log_weights.masked_fill(~is_latest, NEVER)
