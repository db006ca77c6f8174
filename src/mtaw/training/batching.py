"""Batches of prefixes: with little padding for a CPU, or all of one shape for a GPU."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.models.prefixes import PackedPrefixes, Prefixes
from mtaw.training.distributed import Team

# One more call of the encoder costs about as much as this many padded clicks.
GROUP_COST_IN_CLICKS = 400
CPU = torch.device("cpu")


class Batch(NamedTuple):
    groups: list[Prefixes]
    targets: Tensor  # for the rows of all the groups in turn
    examples: np.ndarray | Tensor  # which example each of those rows is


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


def batches(
    examples: Examples, order: np.ndarray, size: int, window: int, device: torch.device
) -> Iterator[Batch]:
    """The examples of `order`, `size` at a time.

    Lengths are sorted within a batch, not across batches, so a shuffled batch stays a fair sample.
    A prefix longer than `window` keeps its latest clicks.
    """
    for start in range(0, len(order), size):
        chosen = order[start : start + size]
        yield sorted_batch(examples, chosen[by_length(examples, chosen)], window, device)


def by_length(examples: Examples, chosen: np.ndarray) -> np.ndarray:
    return np.argsort(examples.lengths[chosen], kind="stable")


def sorted_batch(
    examples: Examples, chosen: np.ndarray, window: int, device: torch.device
) -> Batch:
    """Of examples that are in the order of their lengths."""
    ends, lengths = examples.ends[chosen], np.minimum(examples.lengths[chosen], window)
    groups = [
        padded(examples.clicks, ends[rows], lengths[rows], device)
        for rows in _groups(lengths, 0, len(lengths))
    ]
    # An open session has no target, so the last one's index may lie beyond the clicks.
    return Batch(groups, _on(device, examples.clicks.take(ends, mode="clip")), chosen)


def packed_batch(examples: Examples, chosen: np.ndarray, window: int) -> Batch:
    ends, lengths = examples.ends[chosen], np.minimum(examples.lengths[chosen], window)
    places = np.repeat(ends - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    prefixes = PackedPrefixes(torch.from_numpy(examples.clicks[places]), torch.from_numpy(lengths))
    return Batch([prefixes], torch.from_numpy(examples.clicks[ends]), chosen)


def nested_batch(examples: Examples, chosen: np.ndarray, window: int) -> tuple[Batch, np.ndarray]:
    """Prefixes that begin at the same click share a row. Also gives their places in `chosen`."""
    ends, lengths = examples.ends[chosen], np.minimum(examples.lengths[chosen], window)
    starts, rows = np.unique(ends - lengths, return_inverse=True)
    widths = np.zeros_like(starts)
    np.maximum.at(widths, rows, lengths)
    by_width = np.argsort(widths, kind="stable")
    starts, widths, rows = starts[by_width], widths[by_width], by_width.argsort()[rows]
    groups, order = [], []
    for part in _groups(widths, 0, len(widths)):
        inside = np.flatnonzero((part.start <= rows) & (rows < part.stop))
        items = padded(examples.clicks, (starts + widths)[part], widths[part], CPU).items
        own = torch.from_numpy(lengths[inside]), torch.from_numpy(rows[inside] - part.start)
        groups.append(Prefixes(items, *own))
        order.append(inside)
    places = np.concatenate(order)
    return Batch(groups, torch.from_numpy(examples.clicks[ends[places]]), chosen[places]), places


class DeviceExamples:
    """Examples that stay on the device. No batch waits for the host, or differs in shape."""

    def __init__(self, examples: Examples, window: int, device: torch.device) -> None:
        lengths = np.minimum(examples.lengths, window)
        self._steps = torch.arange(lengths.max(), device=device)
        self._clicks, self._ends, self._lengths = (
            torch.as_tensor(array, device=device)
            for array in (examples.clicks, examples.ends, lengths)
        )

    def batch(self, chosen: Tensor) -> Batch:
        ends, lengths = self._ends[chosen], self._lengths[chosen]
        places = torch.minimum((ends - lengths)[:, None] + self._steps, ends[:, None] - 1)
        return Batch([Prefixes(self._clicks[places], lengths)], self._clicks[ends], chosen)


def plan_epoch(order: np.ndarray, size: int, team: Team) -> tuple[np.ndarray, np.ndarray]:
    """[steps, examples]: this rank's part of each batch, and each one's share in the loss.

    Short batches are filled up with examples whose share is 0.

    >>> chosen, shares = plan_epoch(np.array([5, 6, 7, 8, 9]), 4, Team(rank=1, size=2))
    >>> chosen[shares > 0].tolist(), shares.tolist()
    ([6, 8], [[0.25, 0.25], [0.0, 0.0]])
    """
    starts = np.arange(0, len(order), size)[:, None]
    columns = np.arange(math.ceil(size / team.size)) * team.size + team.rank
    counts = np.minimum(size, len(order) - starts)
    shares = ((columns < counts) / counts).astype(np.float32)
    return order[(starts + columns) % len(order)], shares


def _groups(sorted_lengths: np.ndarray, start: int, stop: int) -> list[slice]:
    """Cut the rows where that saves most padding, for as long as a cut pays for itself."""
    lengths = sorted_lengths[start:stop]
    saved = np.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)
    if saved.max() <= GROUP_COST_IN_CLICKS:
        return [slice(start, stop)]
    cut = start + int(saved.argmax()) + 1
    return _groups(sorted_lengths, start, cut) + _groups(sorted_lengths, cut, stop)


def padded(
    clicks: np.ndarray, ends: np.ndarray, lengths: np.ndarray, device: torch.device
) -> Prefixes:
    places = (ends - lengths)[:, None] + np.arange(lengths.max())
    items = clicks[np.minimum(places, ends[:, None] - 1)]  # never reads the target
    return Prefixes(_on(device, items), _on(device, lengths))


def _on(device: torch.device, array: np.ndarray) -> Tensor:
    """`torch.as_tensor` lets go of Python's lock, and a server's thread must then wait for it."""
    return torch.from_numpy(array) if device == CPU else torch.as_tensor(array, device=device)
