"""Starting item vectors that already know which items share sessions.

A rarely clicked item gets too few gradients to find its place from a random start.

Shapes: S sessions, N items, d dimensions.
"""

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.models.layers.sparse import clicks_by_session

LONGEST_SESSION = 40
SESSIONS_AT_ONCE = 500_000
RANDOM_SHARE = 0.3  # tells apart items that always come together


def smoothed_over_sessions(random_vectors: Tensor, examples: Examples, rounds: int) -> Tensor:
    """[N, d]: each round gives an item the mean of its sessions' items. The scale is kept."""
    if not rounds:
        return random_vectors
    present = clicks_by_session(examples, len(random_vectors), LONGEST_SESSION).sign()
    is_clicked = torch.from_numpy(present.sum(axis=0) > 0)
    present = present[:, is_clicked.numpy()]
    vectors = random_vectors[is_clicked]
    for _ in range(rounds):
        sums = np.zeros(vectors.shape, dtype=np.float32)
        for start in range(0, present.shape[0], SESSIONS_AT_ONCE):
            part = present[start : start + SESSIONS_AT_ONCE]
            sums += part.T @ (part @ vectors.numpy() / part.sum(axis=1)[:, None])
        vectors = _spread_out(torch.from_numpy(sums))
    result = random_vectors.clone()
    length = random_vectors.norm(dim=1).mean()
    result[is_clicked] = length * vectors + RANDOM_SHARE * random_vectors[is_clicked]
    return result


def _spread_out(vectors: Tensor) -> Tensor:
    """Centred, whitened and of length 1. Repeated averaging would make them all alike."""
    vectors = torch.nn.functional.normalize(vectors - vectors.mean(dim=0))
    variances, axes = torch.linalg.eigh((vectors.T @ vectors).double())
    stretch = variances.clamp(min=1e-4 * variances[-1].item() + 1e-12).rsqrt()
    return torch.nn.functional.normalize(vectors @ (axes * stretch @ axes.T).float())
