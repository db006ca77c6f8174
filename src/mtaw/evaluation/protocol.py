"""Evaluation rule 1: validation chooses the epochs, and the final model learns from it too.

Single runs, the study and tuning all come through here, and nothing here sees the test set.
"""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

from mtaw.data.examples import Examples
from mtaw.evaluation.ranking import evaluate
from mtaw.models import build_model
from mtaw.models.base import Model, SoftmaxModel
from mtaw.training.config import Recipe
from mtaw.training.history import History
from mtaw.training.trainer import Trainer

MAX_VALIDATED = 50_000  # enough examples to tell epochs apart, as each ranks the whole catalogue


def validate(model: Model, validation: Examples) -> dict[str, float]:
    return evaluate(model, validation.thinned(MAX_VALIDATED))


def items_in_trial(item_count: int, train: Examples) -> int:
    """On a user's own log, items that first appear in validation are unknown there, as in the test.

    They come last in the vocabulary.
    """
    return int(train.clicks.max()) + 1 if train.are_moves else item_count


def choose_epochs(
    recipe: Recipe,
    item_count: int,
    train: Examples,
    validation: Examples,
    checkpoint: Path,
    max_seconds: float = math.inf,
) -> tuple[History, Model | None]:
    """Train without the validation sessions, until the model stops improving on them.

    Also gives the model of the best epoch, if a ranker is to learn from it.
    """
    model = build_model(recipe.model, items_in_trial(item_count, train), recipe.training.seed)
    if not isinstance(model, SoftmaxModel):
        return History(), None
    trainer = Trainer(
        model, train, recipe.loss, recipe.training, keeps_best=recipe.model.wants_a_ranker
    )
    history = trainer.fit(checkpoint, partial(validate, validation=validation), max_seconds)
    return history, trainer.best


def fit_model(
    recipe: Recipe, item_count: int, examples: Examples, epochs: int, checkpoint: Path
) -> Model:
    """Train anew, for exactly this many epochs."""
    model = build_model(recipe.model, item_count, recipe.training.seed)
    if not isinstance(model, SoftmaxModel):
        model.fit(examples)
        return model
    trainer = Trainer(model, examples, recipe.loss, replace(recipe.training, epochs=epochs))
    trainer.fit(checkpoint)
    return trainer.average
