"""Accuracy on the targets that a session returns to, and on those that are new to it."""

from collections.abc import Sequence

import numpy as np

from mtaw.data.examples import Examples
from mtaw.evaluation.metrics import CUTOFFS, example_scores
from mtaw.inference.scorer import Scorer


def metrics_by_target(
    scorer: Scorer, examples: Examples, ranked: np.ndarray, cutoffs: Sequence[int] = CUTOFFS
) -> dict[str, dict[str, float]]:
    """`ranked` has the model's usual lists. For new targets it is asked for new items only."""
    is_repeat = examples.target_is_repeat()
    new = examples.take(~is_repeat)
    kinds = {
        "repeated": (ranked[is_repeat], examples.targets[is_repeat]),
        "new": (scorer.lists(new, max(cutoffs), new_only=True).items, new.targets),
    }
    return {
        kind: {"examples": len(targets)}
        | {
            name: 100 * float(gains.mean())
            for name, gains in example_scores(lists, targets, cutoffs).items()
        }
        for kind, (lists, targets) in kinds.items()
        if len(targets)
    }
