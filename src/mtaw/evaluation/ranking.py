"""Rank the whole catalogue. Validation, test and recommendation all come through here."""

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.evaluation.metrics import CUTOFFS, ranking_metrics
from mtaw.models.base import Model
from mtaw.training.batching import batches

SCORES_PER_BATCH = 7_000_000  # 28 MB, whatever the size of the catalogue
MAX_BATCH_SIZE = 1024


@torch.no_grad()
def top_items(model: Model, examples: Examples, k: int) -> np.ndarray:
    """[examples, k]: the best item indices for each prefix, best first."""
    model.eval()
    device = next(iter(model.state_dict().values())).device
    k = min(k, model.item_count)
    size = min(MAX_BATCH_SIZE, max(1, SCORES_PER_BATCH // model.item_count))
    result = np.empty((len(examples), k), dtype=np.int32)
    by_length = np.argsort(examples.lengths, kind="stable")
    for batch in batches(examples, by_length, size, model.window, device):
        result[batch.examples] = top_k(model.score(batch.groups), k).cpu().numpy()
    return result


def evaluate(model: Model, examples: Examples) -> dict[str, float]:
    ranked = top_items(model, examples, max(CUTOFFS))
    return ranking_metrics(ranked, examples.targets, model.item_count)


def recommend(model: Model, sessions: list[list[int]], k: int) -> np.ndarray:
    """[sessions, k]: the best next items for open sessions, all given as item indices."""
    if not sessions or not all(sessions):
        raise UserError("Give at least one session, each with at least one item.")
    lengths = np.array([len(session) for session in sessions])
    clicks = np.concatenate([*sessions, [0]])  # the last example needs a target, which is not read
    return top_items(model, Examples(clicks, lengths.cumsum(), lengths), k)


def top_k(scores: Tensor, k: int) -> Tensor:
    """The columns of each row's `k` highest scores. Of equal scores, the lower column wins.

    >>> top_k(torch.tensor([[1.0, 5.0, 1.0, 5.0, 1.0]]), k=3).tolist()
    [[1, 3, 0]]
    """
    best, columns = scores.topk(min(k + 1, scores.shape[1]))
    if best.isnan().any():  # `topk` puts NaN first
        raise UserError("The model gives scores that are not numbers. Train it again.")
    # `topk` orders ties as it likes, so the few rows that have any are sorted in full.
    tied = (best[:, 1:] == best[:, :-1]).any(dim=1)
    columns[tied, :k] = scores[tied].argsort(dim=1, descending=True, stable=True)[:, :k]
    return columns[:, :k]
