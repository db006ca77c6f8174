"""Go on training a model on newer sessions, which may hold new items."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.models import build_model
from mtaw.models.base import Model, SoftmaxModel
from mtaw.models.counts import clicks_by_session
from mtaw.training.batching import choose_batch_size
from mtaw.training.config import Recipe
from mtaw.training.history import History
from mtaw.training.trainer import Trainer

MAX_MISSING_SHARE = 0.01  # a session that went on after the older log ended now counts as newer


def fuller_history(stored: Examples, logged: Examples) -> Examples:
    """The old sessions as the newer log has them, if it has them all, or else as they are stored.

    The stored ones lack their clicks on items that were too rare then, and are new items now.
    """
    wanted = np.bincount(stored.targets)
    found = np.bincount(logged.targets, minlength=len(wanted))[: len(wanted)]
    missing = np.maximum(0, wanted - found).sum()
    return logged if missing <= MAX_MISSING_SHARE * len(stored) else stored


def continue_training(
    old: Model,
    item_count: int,
    examples: Examples,
    first_new: int,
    recipe: Recipe,
    replay: float,
    checkpoint: Path,
) -> tuple[Model, History]:
    """`old` has learnt the examples before `first_new`, and knows the first items.

    Counts and graphs are made anew from all examples. The weights train on the new ones, and on
    `replay` old ones for each of those, so that they do not forget.
    """
    model = build_model(old.config, item_count, recipe.training.seed)
    model.fit(examples)
    if not isinstance(model, SoftmaxModel):
        return model, History()
    assert isinstance(old, SoftmaxModel)
    with torch.no_grad():
        for weight, learnt in zip(model.parameters(), old.parameters(), strict=True):
            weight[: len(learnt)] = learnt
        _place_new_items(model.items.weight, old.item_count, examples)
    sessions, random = examples.sessions, np.random.default_rng(recipe.training.seed)
    share = replay * (len(examples) - first_new) / first_new
    is_chosen = (random.random(sessions[-1] + 1) < share)[sessions]
    is_chosen[first_new:] = True
    # Batches sized for a few new examples would make many noisy steps, which undo what was learnt.
    size = choose_batch_size(recipe.training.batch_size, len(examples))
    config = replace(recipe.training, batch_size=size)
    trainer = Trainer(model, examples.take(is_chosen), recipe.loss, config, is_fitted=True)
    history = trainer.fit(checkpoint)
    return trainer.average, history


def _place_new_items(table: Tensor, known: int, examples: Examples) -> None:
    """Each starts among the known items of its sessions, a little apart by its random start.

    It starts shorter than they are, so that it turns faster.
    """
    present = clicks_by_session(examples, len(table)).sign()
    present = present[present[:, known:].sum(axis=1) > 0]  # the other sessions add nothing
    of_known = present[:, :known]
    means = of_known @ table[:known].numpy() / np.maximum(1, of_known.sum(axis=1))[:, None]
    units = torch.nn.functional.normalize
    directions = units(torch.from_numpy(present[:, known:].T @ means)) + 0.3 * units(table[known:])
    table[known:] = 0.5 * table[:known].norm(dim=1).median() * units(directions)
