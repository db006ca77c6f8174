"""The repeat head, as visitors often return to what they have seen.

The softmax over the catalogue has a total weight of 1. The head gives each item of the prefix a
further weight, and an item's probability is its share of the sum.

Shapes: B prefixes, T clicks, N items.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.prefixes import Prefixes

NEVER = -1e4  # a log weight whose gradients, unlike those of minus infinity, are numbers
LEAST_LOG_WEIGHT = -60  # in training; `exp` is slow where it underflows
# Published splits keep an item if it has 5 clicks in all periods together. A lower count in
# training would thus reveal that the item is clicked later.
LEAST_CLICKS = 5


class Repeats(NamedTuple):
    items: Tensor  # [B, T]
    log_weights: Tensor  # [B, T]: `NEVER` but at an item's latest click

    def mixed_into(self, log_p: Tensor) -> Tensor:
        """[B, N]: from the softmax's log probabilities to the model's."""
        gains = F.softplus(self.log_weights - log_p.gather(1, self.items))
        return (log_p - self._log_total()).scatter_add_(1, self.items, gains)

    def mixed_at(self, pool: Tensor, log_p: Tensor) -> Tensor:
        """[B, K]: the same, for each prefix's own K items."""
        is_click = (pool.unsqueeze(2) == self.items.unsqueeze(1)).float()
        weights = (is_click @ self.log_weights.exp().unsqueeze(2)).flatten(1)
        return log_p - self._log_total() + F.softplus(weights.log() - log_p)

    def _log_total(self) -> Tensor:
        return F.softplus(self.log_weights.logsumexp(dim=1, keepdim=True))

    def log_odds_of(self, targets: Tensor, in_softmax: Tensor) -> Tensor:
        """[B]: the same for the targets' log odds alone, as training has no other probabilities.

        >>> half_more = Repeats(torch.tensor([[7, 8]]), torch.tensor([[0.5, 0.5]]).log())
        >>> half_more.log_odds_of(torch.tensor([7]), torch.tensor([0.1]).logit()).sigmoid()
        tensor([0.3000])
        """
        weights = self.log_weights.clamp(min=LEAST_LOG_WEIGHT).exp()
        is_target = self.items == targets[:, None]

        def log_weight(log_odds: Tensor, counted: Tensor) -> Tensor:
            own = (weights * counted).sum(dim=1) + math.exp(LEAST_LOG_WEIGHT)
            return torch.logaddexp(F.logsigmoid(log_odds), own.log())

        return log_weight(in_softmax, is_target) - log_weight(-in_softmax, ~is_target)


def joined(groups: list[Repeats]) -> Repeats:
    """The rows of all the groups, padded to the widest."""
    width = max(group.items.shape[1] for group in groups)
    return Repeats(
        *(
            torch.cat([F.pad(rows, (0, width - rows.shape[1]), value=padding) for rows in field])
            for field, padding in zip(zip(*groups, strict=True), (0, NEVER), strict=True)
        )
    )


class RepeatHead(nn.Module):
    popularity: Tensor  # [N]

    def __init__(self, item_count: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(11, 32), nn.ReLU(), nn.Linear(32, 1))
        self.register_buffer("popularity", torch.zeros(item_count))

    def fit(self, examples: Examples) -> None:
        clicks = torch.bincount(torch.from_numpy(examples.clicks), minlength=len(self.popularity))
        self.popularity.copy_(clicks.clamp(min=LEAST_CLICKS).log() / 3 - 1)

    def forward(self, prefixes: Prefixes, clicks: Tensor, sessions: Tensor) -> Repeats:
        """`clicks` and `sessions` are vectors of length 1."""
        items, back = prefixes.by_prefix(prefixes.items), prefixes.clicks_back().float()
        last = prefixes.lengths.unsqueeze(1) - 1
        same = (prefixes.items.unsqueeze(2) == prefixes.items.unsqueeze(1)).float()
        counts = prefixes.at_last_click(same.cumsum(dim=1)).flatten(1)  # of each click's item
        counts_so_far = prefixes.by_prefix(same.triu().sum(dim=1))
        is_latest = (counts == counts_so_far) & (back >= 0)
        counts = counts.clamp(min=1).log()
        of_clicks = [
            prefixes.dot(sessions, clicks),
            prefixes.dot(prefixes.at_last_click(clicks).flatten(1), clicks),
            counts,
            back.clamp(min=0).log1p(),
            (back == 0).float(),
            (back == 1).float(),
            F.pad((items == items.gather(1, last)).float(), (1, -1)),  # followed the current item
            self.popularity[items],
        ]
        length = last.float() + 1
        variety = is_latest.float().sum(dim=1, keepdim=True) / length
        of_prefix = torch.stack([length.log(), counts.gather(1, last), variety], dim=2)
        features = [torch.stack(of_clicks, dim=2), of_prefix.expand(-1, back.shape[1], -1)]
        log_weights = 4 * self.layers(torch.cat(features, dim=2)).flatten(1) - 2
        return Repeats(items, log_weights.masked_fill(~is_latest, NEVER))
