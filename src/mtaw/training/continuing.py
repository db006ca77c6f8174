"""Go on training a network on newer sessions, which may hold new items."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.data.schema import NO_ITEM
from mtaw.files import array_digest
from mtaw.models.base import Model, SoftmaxModel
from mtaw.models.layers.basic import unit_length
from mtaw.models.layers.sparse import clicks_by_session
from mtaw.models.registry import build_model
from mtaw.training.batching import choose_batch_size
from mtaw.training.config import Recipe
from mtaw.training.history import History
from mtaw.training.trainer import Trainer


def continue_training(
    old: Model,
    old_indices: np.ndarray,  # the old model's index for each item, or `NO_ITEM` for a new one
    examples: Examples,
    is_new: np.ndarray,  # for each example
    recipe: Recipe,
    replay: float,
    checkpoint: Path,
) -> tuple[Model, History]:
    """Counts and graphs are made anew from all the examples.

    The weights train on the new ones, and on `replay` old ones for each of those, so that they
    neither forget nor list the new items everywhere.
    """
    model = build_model(asdict(old.config), len(old_indices), recipe.training.seed)
    model.fit(examples)
    if not isinstance(model, SoftmaxModel) or not isinstance(old, SoftmaxModel):
        return model, History()
    _copy_weights(old, model, old_indices)
    _place_new_items(model.items.ids.weight.detach(), old_indices == NO_ITEM, examples)
    if not is_new.any():
        return model.eval(), History()
    # Seeded by the data too, or every night would replay the same sessions.
    random = np.random.default_rng([recipe.training.seed, len(examples)])
    sessions, share = examples.sessions, replay * is_new.sum() / max(1, (~is_new).sum())
    is_chosen = is_new | (random.random(sessions[-1] + 1) < share)[sessions]
    # Batches sized for a few new examples would make many noisy steps, which undo what was learnt.
    size = choose_batch_size(recipe.training.batch_size, len(examples))
    recipe = recipe.but(training={"batch_size": size})
    trainer = Trainer.from_recipe(model, examples.take(is_chosen), recipe)
    origin = array_digest(old_indices, *(w.detach().cpu().numpy() for w in old.parameters()))
    history = trainer.fit(checkpoint, origin=origin)
    return trainer.ema, history


@torch.no_grad()
def _copy_weights(old: SoftmaxModel, model: SoftmaxModel, old_indices: np.ndarray) -> None:
    (kept,) = np.nonzero(old_indices != NO_ITEM)
    without_items = dict(build_model(asdict(old.config), 0).named_parameters())
    for name, empty in without_items.items():  # its shapes show which weights are by item
        weight, learnt = model.get_parameter(name), old.get_parameter(name).cpu()
        if empty.shape != learnt.shape:
            weight[kept] = learnt[old_indices[kept]]
        else:
            weight.copy_(learnt)
    bag, old_bag = model.items.attributes, old.items.attributes
    if bag is not None and old_bag is not None:
        _, tokens, old_tokens = np.intersect1d(bag.keys, old_bag.keys.cpu(), return_indices=True)
        bag.weight[tokens] = old_bag.weight.cpu()[old_tokens]


def _place_new_items(table: Tensor, is_new: np.ndarray, examples: Examples) -> None:
    """Each starts among the known items of its sessions, a little apart by its random start.

    Its vector starts shorter than theirs, so that training turns it faster.
    """
    if is_new.all() or not is_new.any():
        return
    present = clicks_by_session(examples, len(table)).sign()
    present = present[present[:, is_new].sum(axis=1) > 0]  # the other sessions add nothing
    of_known, known = present[:, ~is_new], table[~is_new]
    means = of_known @ known.numpy() / np.maximum(1, of_known.sum(axis=1))[:, None]
    around = torch.from_numpy(present[:, is_new].T @ means).float()
    directions = unit_length(around) + 0.3 * unit_length(table[is_new])
    table[is_new] = 0.5 * known.norm(dim=1).median() * unit_length(directions)
