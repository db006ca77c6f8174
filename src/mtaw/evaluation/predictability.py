"""Two figures that hold steady while a shop's log is sound, whatever the model's age.

A model folder records those of its test, and an update compares each night's with them.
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

    Returns to the session's own items are left out, as even scrambled ids keep those predictable.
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
