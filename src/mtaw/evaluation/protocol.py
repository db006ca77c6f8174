"""How any model is selected, refitted and updated (evaluation rule 1).

Single runs, updates, the study and tuning all come through here. Nothing here sees the test set.
"""

import logging
import math
from functools import partial
from pathlib import Path

import numpy as np

from mtaw.data.examples import Examples
from mtaw.data.schema import NO_ITEM
from mtaw.evaluation.ranking import evaluate
from mtaw.models.base import Model, SoftmaxModel
from mtaw.models.registry import build_model
from mtaw.training.config import Recipe
from mtaw.training.continuing import continue_training
from mtaw.training.hardware import choose_device
from mtaw.training.history import History
from mtaw.training.trainer import Trainer, Validate

logger = logging.getLogger(__name__)

MAX_VALIDATED = 50_000  # enough examples to tell epochs apart, as each ranks the whole catalogue
# The best way to continue, on validation. docs/speed.md compares it with retraining.
REFIT_EPOCHS, REFIT_REPLAY, REFIT_RATE_SHARE = 2, 2, 0.5


def select(
    recipe: Recipe,
    item_count: int,
    train: Examples,
    validation: Examples,
    checkpoint: Path,
    max_seconds: float = math.inf,
) -> tuple[Model, History, dict]:
    """Train without the validation sessions, until the model stops improving on them.

    Gives the best model, with its ranker if it takes one that helps. The verdict has its
    `validation` metrics, and a `note` on any ranker.
    """
    validation = validation.thinned(MAX_VALIDATED)
    if train.are_moves:  # items that first appear in validation are unknown there, as in the test
        item_count = int(train.clicks.max()) + 1
    validate = partial(evaluate, examples=validation)
    model, history = train_from_scratch(
        recipe, item_count, train, checkpoint, validate, max_seconds
    )
    scores = history.best_validation or validate(model)
    if not model.candidate_count:
        return model, history, {"validation": scores}
    from mtaw.evaluation.second_stage import add_ranker  # loads Numba

    model, scores, note = add_ranker(model, scores, train, validation, recipe.training.seed)
    logger.info("%s", note)
    return model, history, {"validation": scores, "note": note}


def refit(
    model: Model,
    old_indices: np.ndarray,  # the model's index for each item now, or `NO_ITEM`
    examples: Examples,
    learnt: int,  # how many of them, the oldest, it has learnt
    recipe: Recipe,
    epochs: int,  # as validation chose
    checkpoint: Path,
) -> Model:
    """A selected model, once it has also learnt the sessions that were held out."""
    if recipe.training.refit != "continue":
        recipe = recipe.but(training={"epochs": epochs})
        network, _ = train_from_scratch(recipe, len(old_indices), examples, checkpoint)
        return model.with_first_stage(network, examples)
    is_new = np.arange(len(examples)) >= learnt
    # An item that had no click has a vector, but one that has learnt nothing to keep.
    first_clicks = np.setdiff1d(examples.clicks, examples.clicks[: examples.ends[learnt - 1] + 1])
    old_indices = old_indices.copy()
    old_indices[first_clicks] = NO_ITEM
    recipe = recipe.slowed(REFIT_RATE_SHARE).but(training={"epochs": REFIT_EPOCHS, "recency": 0})
    return update(model, old_indices, examples, is_new, recipe, REFIT_REPLAY, checkpoint)[0]


def update(
    model: Model,
    old_indices: np.ndarray,
    examples: Examples,
    is_new: np.ndarray,
    recipe: Recipe,
    replay: float,
    checkpoint: Path,
) -> tuple[Model, History]:
    """Continue a model on the new examples, and on `replay` old ones for each of those."""
    arguments = old_indices, examples, is_new, recipe, replay, checkpoint
    network, history = continue_training(model.first_stage(), *arguments)
    network.to(choose_device(recipe.training.device))
    return model.with_first_stage(network, examples), history


def refit_ranker(model: Model, newer: Examples, seed: int, *, may_add_one: bool) -> Model:
    """Once any ranker that it has has learnt from these examples, which its network has not."""
    if model.first_stage() is model:
        return model
    from mtaw.evaluation.second_stage import with_refitted_ranker

    return with_refitted_ranker(model, newer, seed, may_add_one)


def train_from_scratch(
    recipe: Recipe,
    item_count: int,
    examples: Examples,
    checkpoint: Path,
    validate: Validate | None = None,
    max_seconds: float = math.inf,
) -> tuple[Model, History]:
    """One stage alone. Without `validate`, it trains for all the recipe's epochs."""
    model = build_model(recipe.model, item_count, recipe.training.seed)
    model.fit(examples)
    if not isinstance(model, SoftmaxModel):
        return model.to(choose_device(recipe.training.device)), History()
    model.initialise(examples)
    trainer = Trainer.from_recipe(model, examples, recipe)
    history = trainer.fit(checkpoint, validate, max_seconds)
    return trainer.best, history


def same_items(model: Model, item_count: int) -> np.ndarray:
    """`old_indices` for a vocabulary that begins with the model's own items."""
    indices = np.arange(item_count)
    return np.where(indices < model.item_count, indices, NO_ITEM)
