"""Batches of prefixes that waste little on padding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.models.base import Prefixes

# One more call of the encoder costs about as much as this many padded clicks.
GROUP_COST_IN_CLICKS = 400


class Batch(NamedTuple):
    groups: list[Prefixes]
    targets: Tensor  # for the rows of all the groups in turn
    examples: np.ndarray  # which example each of those rows is


def choose_batch_size(wanted: int | None, example_count: int) -> int:
    """Unless the user says otherwise: about 50 steps an epoch, so that a small log trains too."""
    return min(example_count, wanted or int(np.clip(example_count // 50, 32, 1024)))


def epoch_order(example_count: int, recency: float, random: np.random.Generator) -> np.ndarray:
    """A shuffle of examples that are stored oldest first. With `recency`, newer ones tend last."""
    return np.argsort(random.random(example_count) + np.linspace(0, recency, example_count))


def batches(
    examples: Examples, order: np.ndarray, size: int, window: int, device: torch.device
) -> Iterator[Batch]:
    """The examples of `order`, `size` at a time.

    Lengths are sorted within a batch, not across batches, so a shuffled batch stays a fair sample.
    A prefix longer than `window` keeps its latest clicks.
    """
    for start in range(0, len(order), size):
        chosen = order[start : start + size]
        chosen = chosen[np.argsort(examples.lengths[chosen], kind="stable")]
        ends, lengths = examples.ends[chosen], np.minimum(examples.lengths[chosen], window)
        groups = [
            _pad(examples.clicks, ends[rows], lengths[rows], device)
            for rows in _groups(lengths, 0, len(lengths))
        ]
        yield Batch(groups, torch.as_tensor(examples.clicks[ends], device=device), chosen)


def _groups(sorted_lengths: np.ndarray, start: int, stop: int) -> list[slice]:
    """Cut the rows where that saves most padding, for as long as a cut pays for itself."""
    lengths = sorted_lengths[start:stop]
    saved = np.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)
    if saved.max() <= GROUP_COST_IN_CLICKS:
        return [slice(start, stop)]
    cut = start + int(saved.argmax()) + 1
    return _groups(sorted_lengths, start, cut) + _groups(sorted_lengths, cut, stop)


def _pad(
    clicks: np.ndarray, ends: np.ndarray, lengths: np.ndarray, device: torch.device
) -> Prefixes:
    places = (ends - lengths)[:, None] + np.arange(lengths.max())
    items = clicks[np.minimum(places, ends[:, None] - 1)]  # never reads the target
    return Prefixes(torch.as_tensor(items, device=device), torch.as_tensor(lengths, device=device))
