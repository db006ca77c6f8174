"""Rank the whole catalogue. Validation, test and recommendation all come through here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.evaluation.metrics import CUTOFFS, ranking_metrics
from mtaw.models.base import Model, Scorer
from mtaw.models.prefixes import Prefixes
from mtaw.models.top import NO_ITEM, Filter
from mtaw.training.batching import batches, padded

MAX_PREFIX_CLICKS_PER_BATCH = 1_000_000


class Lists(NamedTuple):
    """Best first. A list with too few items ends in `NO_ITEM`."""

    items: np.ndarray  # [examples, k]
    scores: np.ndarray  # [examples, k]
    is_fallback: np.ndarray  # [examples]: the prefix has no known item, so it gets popular ones


class Ranking:
    """A model's lists, for as long as its weights stay as they are. Threads may share one."""

    @torch.no_grad()
    def __init__(self, model: Model) -> None:
        self.model, self.scorer = model, model.eval().scorer()
        weights = model.fallback.cpu().numpy()
        self._fallback_order = np.argsort(-weights, kind="stable")
        self._fallback_scores = weights / (weights.sum() or 1)

    @torch.no_grad()
    def lists(
        self, examples: Examples, k: int, allowed: Tensor | None = None, *, new_only: bool = False
    ) -> Lists:
        """Unknown items in a prefix are skipped. `new_only` leaves out all of its items."""
        k = min(k, self.model.item_count)
        items = np.full((len(examples), k), NO_ITEM, dtype=np.int32)
        scores = np.full(items.shape, -np.inf, dtype=np.float32)
        is_fallback = np.ones(len(examples), dtype=bool)
        for rows, groups, seen in queries(self.model, self.scorer, examples, new_only=new_only):
            ranked = self.scorer.best(groups, k, Filter(allowed, seen))
            items[rows], scores[rows] = ranked.items.cpu().numpy(), ranked.scores.cpu().numpy()
            is_fallback[rows] = False
        if is_fallback.any():
            order = self._fallback_order
            popular = (order if allowed is None else order[allowed.numpy()[order]])[:k]
            items[is_fallback, : len(popular)] = popular
            scores[is_fallback, : len(popular)] = self._fallback_scores[popular]
        return Lists(items, scores, is_fallback)


def queries(
    model: Model, scorer: Scorer, examples: Examples, *, new_only: bool = False
) -> Iterator[tuple[np.ndarray, list[Prefixes], Tensor | None]]:
    """Batches of the examples that have a known item: their numbers, their prefixes as the model
    reads them, and the items that their lists may not hold.
    """
    known, device, size = examples.known(model.item_count), scorer.device, scorer.batch_size
    if new_only:
        size = min(size, max(1, MAX_PREFIX_CLICKS_PER_BATCH // known.lengths.max(initial=1)))
    by_length = np.argsort(known.lengths, kind="stable")[np.count_nonzero(known.lengths == 0) :]
    for groups, _, chosen in batches(known, by_length, size, model.window, device):
        rows, seen = np.asarray(chosen), None
        if new_only:
            seen = padded(known.clicks, known.ends[rows], known.lengths[rows], device).items
        elif examples.are_moves:
            seen = torch.from_numpy(examples.clicks[examples.ends[rows, None] - 1]).to(device)
        yield rows, groups, seen


def top_items(model: Model, examples: Examples, k: int, *, new_only: bool = False) -> np.ndarray:
    """[examples, k]: the best item indices for each prefix, best first."""
    return Ranking(model).lists(examples, k, new_only=new_only).items


def evaluate(model: Model, examples: Examples) -> dict[str, float]:
    ranked = top_items(model, examples, max(CUTOFFS))
    return ranking_metrics(ranked, examples.targets, model.item_count)


def recommend(model: Model, sessions: list[list[int]], k: int) -> np.ndarray:
    """[sessions, k]: the best next items for open sessions, all given as item indices."""
    if not sessions or not all(sessions):
        raise UserError("Give at least one session, each with at least one item.")
    return top_items(model, Examples.from_open_sessions(sessions), k)
