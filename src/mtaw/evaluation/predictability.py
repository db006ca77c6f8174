"""Two figures that stay stable as a model ages, so a sharp drop points to a faulty log.

A model folder records them for its test set, and an update compares each new log with them.
"""

from typing import Any

import numpy as np

from mtaw.data.examples import Examples
from mtaw.evaluation.intervals import Estimate
from mtaw.evaluation.metrics import example_scores
from mtaw.training.history import SELECTION_METRIC


def predictability(
    examples: Examples, item_count: int, lists: np.ndarray, popular_lists: np.ndarray
) -> dict[str, Any]:
    """How many sessions have a known item, and the model's lead over `popular` between such items.

    Targets already in the prefix are left out, as they stay predictable even with scrambled ids.
    """
    sessions, targets = examples.sessions, examples.targets
    is_known = np.stack([examples.current_items, targets]) < item_count
    chosen = is_known.all(axis=0) & ~examples.target_is_repeat()
    ours, popular = (
        example_scores(ranked[chosen], targets[chosen])[SELECTION_METRIC]
        for ranked in (lists, popular_lists)
    )
    return {
        "sessions": len(np.unique(sessions)),
        "sessions_with_known_items": len(np.unique(sessions[is_known.any(axis=0)])),
        "lead": Estimate.of(ours - popular, sessions[chosen])._asdict(),
    }
