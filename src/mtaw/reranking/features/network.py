"""What the network makes of each candidate.

Shapes: B prefixes, T clicks, K candidates, d dimensions.
"""

import torch
from torch import Tensor

from mtaw.models.prefixes import Prefixes

# A filter can leave only items that are less likely than any that the ranker has met.
LEAST_LOG_PROBABILITY = -16
NETWORK_FEATURES = (
    "log_probability",
    "session_logit",
    "cosine_with_current",
    "cosine_with_previous",
    "cosine_with_latest",  # a mean over the clicks, in which each step back fades by 0.7
    "cosine_with_nearest",
)


def network_features(
    prefixes: Prefixes,
    log_probabilities: Tensor,  # [B, K]
    sessions: Tensor,  # [B, d]
    clicks: Tensor,  # [B, T, d]: the item vectors of the prefixes
    candidates: Tensor,  # [B, K, d]: and of the candidates
) -> Tensor:
    """[B, features, K]"""
    back = prefixes.clicks_back().float()
    fading = 0.7 ** back.clamp(min=0) * (back >= 0).float()
    mixes = [(back == 0).float(), (back == 1).float(), fading / fading.sum(dim=1, keepdim=True)]
    cosines = clicks @ candidates.transpose(1, 2)
    features = [
        log_probabilities.clamp(min=LEAST_LOG_PROBABILITY).unsqueeze(1),
        sessions.unsqueeze(1) @ candidates.transpose(1, 2),
        torch.stack(mixes, dim=1) @ cosines,
        cosines.amax(dim=1, keepdim=True),  # the padding repeats a click, so it changes nothing
    ]
    return torch.cat(features, dim=1)
