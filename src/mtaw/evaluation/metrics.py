"""Accuracy and coverage of ranked lists, in percent."""

from collections.abc import Sequence

import numpy as np

CUTOFFS = (10, 20)
PAPER_METRICS = ("P@10", "MRR@10", "P@20", "MRR@20")


def ranking_metrics(
    top_items: np.ndarray, targets: np.ndarray, item_count: int, cutoffs: Sequence[int] = CUTOFFS
) -> dict[str, float]:
    """Means over the examples, with r the target's rank and 0 for a target beyond rank K:

    P@K is 1 (the hit rate), MRR@K is 1 / r, and NDCG@K is 1 / log2(1 + r). Coverage@K is the
    share of the catalogue that appears in the first K of any list.

    >>> metrics = ranking_metrics(np.array([[4, 5, 6], [4, 5, 7]]), np.array([6, 1]), item_count=8)
    >>> [round(metrics[name], 2) for name in ("P@10", "MRR@10", "NDCG@10", "Coverage@10")]
    [50.0, 16.67, 25.0, 50.0]
    """
    scores = example_scores(top_items, targets, cutoffs)
    metrics: dict[str, float] = {}
    for k in cutoffs:
        metrics |= {f"{name}@{k}": scores[f"{name}@{k}"].mean() for name in ("P", "MRR", "NDCG")}
        listed = np.unique(top_items[:, :k])
        metrics[f"Coverage@{k}"] = np.sum((listed >= 0) & (listed < item_count)) / item_count
    return {name: 100 * float(value) for name, value in metrics.items()}


def example_scores(
    top_items: np.ndarray, targets: np.ndarray, cutoffs: Sequence[int] = CUTOFFS
) -> dict[str, np.ndarray]:
    """What each example adds to those means, from 0 to 1."""
    return rank_scores(target_ranks(top_items, targets), cutoffs)


def target_ranks(top_items: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From 1, and infinite for a target that is not listed."""
    hits = top_items == targets[:, None]
    return np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, np.inf)


def rank_scores(ranks: np.ndarray, cutoffs: Sequence[int] = CUTOFFS) -> dict[str, np.ndarray]:
    gains = {"P": 1.0, "MRR": 1 / ranks, "NDCG": 1 / np.log2(1 + ranks)}
    return {f"{name}@{k}": (ranks <= k) * gain for k in cutoffs for name, gain in gains.items()}
