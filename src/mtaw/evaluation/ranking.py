"""Rank the whole catalogue. Validation, test and recommendation all come through here."""

import math
from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.evaluation.metrics import CUTOFFS, ranking_metrics
from mtaw.models.base import Model
from mtaw.training.batching import batches

SCORES_PER_BLOCK = 4_000_000  # 16 MB, whatever the size of the catalogue
MAX_BATCH_SIZE = 1024
COLUMNS_PER_RUN = 64


@torch.no_grad()
def top_items(model: Model, examples: Examples, k: int) -> np.ndarray:
    """[examples, k]: the best item indices for each prefix, best first."""
    model.eval()
    device = next(iter(model.state_dict().values())).device
    k = min(k, model.item_count)
    scorer = model.scorer()
    size = min(MAX_BATCH_SIZE, max(1, SCORES_PER_BLOCK // scorer.block_width))
    result = np.empty((len(examples), k), dtype=np.int32)
    by_length = np.argsort(examples.lengths, kind="stable")
    for batch in batches(examples, by_length, size, model.window, device):
        result[batch.examples] = top_k(scorer.blocks(batch.groups), k).cpu().numpy()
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


def top_k(blocks: Iterable[Tensor], k: int) -> Tensor:
    """The columns of each row's `k` highest scores. Of equal scores, the lower column wins.

    The blocks stand side by side.

    >>> top_k([torch.tensor([[1.0, 5.0, 1.0]]), torch.tensor([[5.0, 1.0]])], k=3).tolist()
    [[1, 3, 0]]
    """
    leaders, offset = None, 0
    for scores in blocks:
        best, columns = _contenders(scores, k, None if leaders is None else leaders[0])
        columns = columns + offset
        if leaders is not None:
            best, columns = torch.cat([leaders[0], best], 1), torch.cat([leaders[1], columns], 1)
        places = _stable_top(best, k)
        leaders, offset = (
            (best.gather(1, places), columns.gather(1, places)),
            offset + scores.shape[1],
        )
    assert leaders is not None
    return leaders[1]


def _contenders(scores: Tensor, k: int, leaders: Tensor | None) -> tuple[Tensor, Tensor]:
    """Some scores and their columns, in order, among which are all that can reach the top `k`.

    Finding the peak of each run of columns is far quicker than selecting, and only the `k` runs
    with the highest peaks matter, or fewer if fewer beat the leaders so far.
    """
    if filling := -scores.shape[1] % COLUMNS_PER_RUN:
        scores = F.pad(scores, (0, filling), value=-math.inf)
    peaks = scores.unflatten(1, (-1, COLUMNS_PER_RUN)).amax(dim=2)
    if peaks.isnan().any():
        raise UserError("The model gives scores that are not numbers. Train it again.")
    if leaders is not None and leaders.shape[1] == k:
        k = min(k, max(1, int((peaks > leaders[:, -1:]).sum(dim=1).max())))
    runs = _stable_top(peaks, k).sort().values
    within = torch.arange(COLUMNS_PER_RUN, device=scores.device)
    columns = (COLUMNS_PER_RUN * runs[:, :, None] + within).flatten(1)
    return scores.gather(1, columns), columns


def _stable_top(scores: Tensor, k: int) -> Tensor:
    best, places = scores.topk(min(k + 1, scores.shape[1]))
    # `topk` orders ties as it likes, so the few rows that have any are sorted in full.
    tied = (best[:, 1:] == best[:, :-1]).any(dim=1)
    places[tied, :k] = scores[tied].argsort(dim=1, descending=True, stable=True)[:, :k]
    return places[:, :k]
