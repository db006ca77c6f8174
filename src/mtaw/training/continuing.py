"""Go on training a model on newer sessions, which may hold new items."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.models import build_model
from mtaw.models.base import Model, SoftmaxModel
from mtaw.models.layers.sparse import clicks_by_session
from mtaw.training.batching import choose_batch_size
from mtaw.training.config import Recipe
from mtaw.training.history import History
from mtaw.training.trainer import Trainer


def continue_training(
    old: Model,
    kept_items: np.ndarray,
    examples: Examples,
    is_new: np.ndarray,
    recipe: Recipe,
    replay: float,
    checkpoint: Path,
) -> tuple[Model, History]:
    """`kept_items` has the old index of each of the first items. Any later ones are new.

    Counts and graphs are made anew from all examples. The weights train on those that are new, and
    on `replay` old ones for each of those, so that they do not forget, and do not list the
    new items everywhere.
    """
    item_count = max(len(kept_items), int(examples.clicks.max()) + 1)
    model = build_model(old.config, item_count, recipe.training.seed)
    model.fit(examples)
    if not isinstance(model, SoftmaxModel):
        return model, History()
    _copy_weights(old, model, kept_items)
    _place_new_items(model.items.weight.detach(), len(kept_items), examples)
    if not is_new.any():
        return model.eval(), History()
    # Seeded by the data too, or every night would replay the same sessions.
    sessions, random = (
        examples.sessions,
        np.random.default_rng([recipe.training.seed, len(examples)]),
    )
    share = replay * is_new.sum() / max(1, (~is_new).sum())
    is_chosen = is_new | (random.random(sessions[-1] + 1) < share)[sessions]
    # Batches sized for a few new examples would make many noisy steps, which undo what was learnt.
    size = choose_batch_size(recipe.training.batch_size, len(examples))
    config = replace(recipe.training, batch_size=size)
    trainer = Trainer(model, examples.take(is_chosen), recipe.loss, config, is_fitted=True)
    history = trainer.fit(checkpoint)
    return trainer.average, history


@torch.no_grad()
def _copy_weights(old: Model, model: Model, kept_items: np.ndarray) -> None:
    without_items = build_model(old.config, 0).parameters()  # shows which weights are by item
    for weight, learnt, empty in zip(
        model.parameters(), old.parameters(), without_items, strict=True
    ):
        rows = learnt if len(empty) else learnt[kept_items]
        weight[: len(rows)] = rows


def _place_new_items(table: Tensor, known: int, examples: Examples) -> None:
    """Each starts among the known items of its sessions, a little apart by its random start.

    It starts shorter than they are, so that it turns faster.
    """
    if not known:
        return
    present = clicks_by_session(examples, len(table)).sign()
    present = present[present[:, known:].sum(axis=1) > 0]  # the other sessions add nothing
    of_known = present[:, :known]
    means = of_known @ table[:known].numpy() / np.maximum(1, of_known.sum(axis=1))[:, None]
    units = torch.nn.functional.normalize
    directions = units(torch.from_numpy(present[:, known:].T @ means)) + 0.3 * units(table[known:])
    table[known:] = 0.5 * table[:known].norm(dim=1).median() * units(directions)
