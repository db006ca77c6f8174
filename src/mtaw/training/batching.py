"""An epoch's batches: with little padding for a CPU, or all of one shape for a GPU."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.models.base import SoftmaxModel
from mtaw.models.prefixes import Prefixes
from mtaw.training.distributed import World

# One more call of the encoder costs about as much as this many padded clicks.
GROUP_COST_IN_CLICKS = 400


class Batch(NamedTuple):
    groups: list[Prefixes]
    targets: Tensor  # for the prefixes of all the groups in turn
    sample_weights: Tensor  # in the loss, for the same; those of all ranks sum to 1


def choose_batch_size(wanted: int | None, example_count: int) -> int:
    """Unless the user says otherwise: about 50 steps an epoch, so that a small log trains too."""
    return min(example_count, wanted or int(np.clip(example_count // 50, 32, 1024)))


def epoch_order(example_count: int, recency: float, random: np.random.Generator) -> np.ndarray:
    """A shuffle of examples that are stored oldest first. With `recency`, newer ones tend last."""
    return np.argsort(random.random(example_count) + np.linspace(0, recency, example_count))


def session_order(examples: Examples, recency: float, random: np.random.Generator) -> np.ndarray:
    """The same for whole sessions, each of which keeps its examples together."""
    sessions = examples.sessions
    turns = epoch_order(sessions[-1] + 1, recency, random).argsort()
    return np.argsort(turns[sessions], kind="stable")


def plan_epoch(order: np.ndarray, size: int, world: World) -> tuple[np.ndarray, np.ndarray]:
    """[steps, examples]: this rank's part of each batch, and their sample weights.

    A short batch is padded with examples whose weight is 0.

    >>> chosen, weights = plan_epoch(np.array([5, 6, 7, 8, 9]), 4, World(rank=1, size=2))
    >>> chosen[weights > 0].tolist(), weights.tolist()
    ([6, 8], [[0.25, 0.25], [0.0, 0.0]])
    """
    starts, part = np.arange(0, len(order), size)[:, None], math.ceil(size / world.size)
    columns = np.arange(part) * world.size + world.rank
    counts = np.minimum(size, len(order) - starts)
    weights = ((columns < counts) / counts).astype(np.float32)
    return order[(starts + columns) % len(order)], weights


def grouped_batches(
    model: SoftmaxModel, examples: Examples, plan: np.ndarray, sample_weights: np.ndarray
) -> Iterator[Batch]:
    """Each batch is cut into a few groups of similar length.

    For a causal model, the prefixes that begin at the same click share the longest one's row.
    """
    for chosen, weights in zip(plan, sample_weights, strict=True):
        count = max(1, np.count_nonzero(weights))  # without padding, but never empty
        chosen, weights = chosen[:count], weights[:count]
        lengths = np.minimum(examples.lengths[chosen], model.window)
        keys = examples.ends[chosen] - lengths if model.is_causal else np.arange(len(chosen))
        longest_first = np.argsort(-lengths, kind="stable")
        _, firsts, rows = np.unique(keys[longest_first], return_index=True, return_inverse=True)
        by_width = np.argsort(-firsts)
        owners, rows = longest_first[firsts[by_width]], by_width.argsort()[rows]  # of each row
        groups, order = [], []
        for part in _groups(lengths[owners], 0, len(owners)):
            (inside,) = np.nonzero((part.start <= rows) & (rows < part.stop))
            inside = inside[rows[inside].argsort(kind="stable")]
            order.append(longest_first[inside])
            arrays = examples.padded(chosen[owners[part]], model.window, model.event_columns)
            arrays |= {"lengths": lengths[order[-1]], "rows": rows[inside] - part.start}
            tensors = {name: torch.from_numpy(values) for name, values in arrays.items()}
            columns = {name: tensors[name] for name in model.event_columns}
            shared = tensors["rows"] if model.is_causal else None
            groups.append(Prefixes(tensors["items"], tensors["lengths"], columns, shared))
        places = np.concatenate(order)
        targets = examples.clicks[examples.ends[chosen[places]]]
        yield Batch(groups, torch.from_numpy(targets), torch.from_numpy(weights[places]))


def fixed_batches(
    model: SoftmaxModel, examples: Examples, plan: np.ndarray, sample_weights: np.ndarray
) -> Iterator[Batch]:
    """The whole epoch goes to the device first, so that no batch waits for the host."""

    def on_device(array: np.ndarray) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), device=model.device)

    all_lengths = np.minimum(examples.lengths[plan], model.window)
    clicks, steps = on_device(examples.clicks), on_device(np.arange(all_lengths.max()))
    all_columns = {name: on_device(examples.column(name)) for name in model.event_columns}
    epoch = map(on_device, (examples.ends[plan], all_lengths, sample_weights))
    for ends, lengths, weights in zip(*epoch, strict=True):
        places = torch.minimum((ends - lengths)[:, None] + steps, ends[:, None] - 1)
        columns = {name: values[places] for name, values in all_columns.items()}
        yield Batch([Prefixes(clicks[places], lengths, columns)], clicks[ends], weights)


def _groups(sorted_lengths: np.ndarray, start: int, stop: int) -> list[slice]:
    """Cut the rows where that saves most padding, for as long as a cut pays for itself."""
    lengths = sorted_lengths[start:stop]
    saved = np.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)
    if saved.max() <= GROUP_COST_IN_CLICKS:
        return [slice(start, stop)]
    cut = start + int(saved.argmax()) + 1
    return _groups(sorted_lengths, start, cut) + _groups(sorted_lengths, cut, stop)
