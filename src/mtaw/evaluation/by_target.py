"""Accuracy on the targets that a session returns to, on those new to it, and on cold ones."""

from collections.abc import Sequence

import numpy as np

from mtaw.data.examples import Examples
from mtaw.evaluation.metrics import CUTOFFS, example_scores
from mtaw.inference.filters import Filter
from mtaw.inference.scorer import Scorer


def metrics_by_target(
    scorer: Scorer,
    examples: Examples,
    ranked: np.ndarray,
    cutoffs: Sequence[int] = CUTOFFS,
    allowed: Filter | None = None,
    is_cold: np.ndarray | None = None,  # for each example: its target had no click in training
) -> dict[str, dict[str, float]]:
    """`ranked` has the model's usual lists. For new targets it is asked for new items only."""
    is_repeat = examples.target_is_repeat()
    new = examples.take(~is_repeat)
    kinds = {
        "repeated": (ranked[is_repeat], examples.targets[is_repeat]),
        "new": (scorer.lists(new, max(cutoffs), allowed, new_only=True).items, new.targets),
    }
    if is_cold is not None:
        kinds["cold"] = ranked[is_cold], examples.targets[is_cold]
    return {
        kind: {"examples": len(targets)}
        | {
            name: 100 * float(gains.mean())
            for name, gains in example_scores(lists, targets, cutoffs).items()
        }
        for kind, (lists, targets) in kinds.items()
        if len(targets)
    }
