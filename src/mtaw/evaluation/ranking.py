"""Rank the whole catalogue with a model, on its own device."""

import numpy as np

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.evaluation.metrics import CUTOFFS, ranking_metrics
from mtaw.inference.stages import scorer_of
from mtaw.models.base import Model


def top_items(model: Model, examples: Examples, k: int = max(CUTOFFS)) -> np.ndarray:
    """[examples, k]: the best item indices for each prefix, best first."""
    return scorer_of(model, examples.products).lists(examples, k).items


def evaluate(model: Model, examples: Examples) -> dict[str, float]:
    return ranking_metrics(top_items(model, examples), examples.targets, model.item_count)


def recommend(model: Model, sessions: list[list[int]], k: int) -> np.ndarray:
    """[sessions, k]: the best next items for open sessions, all given as item indices."""
    if not sessions or not all(sessions):
        raise UserError("Give at least one session, each with at least one item.")
    return top_items(model, Examples.from_open_sessions(sessions), k)
