"""The best few of many scores. Of equal scores, the lower column wins.

Shapes: B prefixes, N items, K items in a list.
"""

import torch
from torch import Tensor

from mtaw.errors import UserError


def top_k(scores: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """From [B, N] to [B, K] columns and their scores, best first.

    >>> top_k(torch.tensor([[1.0, 5.0, 1.0, 5.0, 1.0]]), torch.tensor(3))[0].tolist()
    [[1, 3, 0]]
    """
    if torch.jit.is_tracing():  # ONNX's TopK has this very rule for ties
        best, columns = scores.topk(k)  # type: ignore[arg-type]
        return columns, best
    best, columns = scores.topk(min(int(k) + 1, scores.shape[1]))
    if best.isnan().any():
        raise UserError("The model gives scores that are not numbers. Train it again.")
    # PyTorch's `topk` orders ties as it likes, so the rows that have any are done again.
    is_tied = ((best[:, 1:] == best[:, :-1]) & best[:, 1:].isfinite()).any(dim=1)
    best, columns = best[:, :k], columns[:, :k]
    if is_tied.any():
        columns[is_tied] = _with_ties(scores[is_tied], best[is_tied, -1:], int(k))
    return columns, best


def _with_ties(scores: Tensor, lowest: Tensor, k: int) -> Tensor:
    """The columns that score above `lowest`, then the first that equal it, in a stable order."""
    earliness = torch.arange(scores.shape[1], 0, -1, dtype=torch.int32, device=scores.device)
    priority = (scores == lowest) * earliness + (scores > lowest) * (scores.shape[1] + 1)
    columns = priority.topk(k, sorted=False).indices.sort().values
    return columns.gather(1, scores.gather(1, columns).argsort(descending=True, stable=True))
