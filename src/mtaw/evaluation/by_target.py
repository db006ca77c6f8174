"""Accuracy on the targets that a session returns to, and on those that are new to it."""

import numpy as np

from mtaw.data.examples import Examples
from mtaw.evaluation.metrics import example_scores
from mtaw.evaluation.ranking import top_items
from mtaw.models.base import Model


def metrics_by_target(
    model: Model, examples: Examples, ranked: np.ndarray
) -> dict[str, dict[str, float]]:
    """`ranked` has the model's usual lists. For new targets it is asked for new items only."""
    is_repeat = examples.target_is_repeat()
    new = examples.take(~is_repeat)
    kinds = {
        "repeated": (ranked[is_repeat], examples.targets[is_repeat]),
        "new": (top_items(model, new, ranked.shape[1], new_only=True), new.targets),
    }
    return {
        kind: {"examples": len(targets)}
        | {
            name: 100 * float(gains.mean())
            for name, gains in example_scores(lists, targets).items()
        }
        for kind, (lists, targets) in kinds.items()
        if len(targets)
    }
