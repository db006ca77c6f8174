"""Rank the whole catalogue. Validation, test and recommendation all come through here."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.evaluation.metrics import CUTOFFS, ranking_metrics
from mtaw.models.base import Model, Scorer
from mtaw.models.top import Filter, Ranked
from mtaw.training.batching import batches, padded

MAX_PREFIX_CLICKS_PER_BATCH = 1_000_000


def ranked_batches(
    model: Model,
    scorer: Scorer,
    examples: Examples,
    k: int,
    allowed: Tensor | None = None,
    *,
    new_only: bool = False,
) -> Iterator[tuple[np.ndarray, Ranked]]:
    """Some examples' numbers, and their lists. `new_only` leaves out all of a prefix's items.

    Call it without gradients.
    """
    device, size = scorer.device, scorer.batch_size
    if new_only:
        size = min(size, max(1, MAX_PREFIX_CLICKS_PER_BATCH // examples.lengths.max()))
    by_length = np.argsort(examples.lengths, kind="stable")
    for groups, _, rows in batches(examples, by_length, size, model.window, device):
        seen = None
        if new_only:
            seen = padded(
                examples.clicks, examples.ends[rows], examples.lengths[rows], device
            ).items
        yield np.asarray(rows), scorer.best(groups, min(k, model.item_count), Filter(allowed, seen))


@torch.no_grad()
def top_items(model: Model, examples: Examples, k: int, *, new_only: bool = False) -> np.ndarray:
    """[examples, k]: the best item indices for each prefix, best first."""
    result = np.empty((len(examples), min(k, model.item_count)), dtype=np.int32)
    if len(examples):
        scorer = model.eval().scorer()
        for rows, ranked in ranked_batches(model, scorer, examples, k, new_only=new_only):
            result[rows] = ranked.items.cpu().numpy()
    return result


def evaluate(model: Model, examples: Examples) -> dict[str, float]:
    ranked = top_items(model, examples, max(CUTOFFS))
    return ranking_metrics(ranked, examples.targets, model.item_count)


def recommend(model: Model, sessions: list[list[int]], k: int) -> np.ndarray:
    """[sessions, k]: the best next items for open sessions, all given as item indices."""
    if not sessions or not all(sessions):
        raise UserError("Give at least one session, each with at least one item.")
    return top_items(model, Examples.from_open_sessions(sessions), k)
