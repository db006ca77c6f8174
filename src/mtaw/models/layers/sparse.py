"""Sparse matrices of click and transition counts from the training sessions.

Shapes: S sessions, N items.
"""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from mtaw.data.examples import Examples


def clicks_by_session(examples: Examples, item_count: int, longest: int | None = None) -> csr_array:
    """[S, N]: how often each session, oldest first, clicked each item.

    A session of more than `longest` clicks is split, to limit the number of item pairs.
    """
    sessions, items = examples.session_clicks()
    if longest:
        positions = np.arange(len(sessions)) - np.searchsorted(sessions, sessions)
        sessions = np.cumsum(positions % longest == 0) - 1
    ones = np.ones(len(items), dtype=np.float32)
    return csr_array((ones, (sessions, items)), shape=(sessions[-1] + 1, item_count))


def transitions(examples: Examples, item_count: int, weights: list[float]) -> csr_array:
    """[N, N]: how often each item follows another. `weights[d - 1]` weighs a distance of d."""
    sessions, items = examples.session_clicks()
    total = csr_array((item_count, item_count), dtype=np.float32)
    for distance, weight in enumerate(weights, start=1):
        starts = np.flatnonzero(sessions[:-distance] == sessions[distance:])
        values = np.full(len(starts), weight, dtype=np.float32)
        total += csr_array((values, (items[starts], items[starts + distance])), shape=total.shape)
    return total


class SparseRows(nn.Module):
    """A sparse matrix that is saved with its model, and read a few rows at a time."""

    starts: Tensor  # [rows + 1]
    columns: Tensor
    values: Tensor

    def __init__(self, row_count: int = 0) -> None:
        super().__init__()
        self.register_buffer("starts", torch.zeros(row_count + 1, dtype=torch.int64))
        self.register_buffer("columns", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("values", torch.zeros(0))
        self.register_load_state_dict_pre_hook(take_the_saved_sizes)

    def hold(self, matrix: csr_array, largest: int | None = None) -> None:
        """Store the matrix, or only each row's `largest` values. Ties go to the lower column."""
        matrix = csr_array(matrix)
        matrix.eliminate_zeros()
        matrix.sort_indices()
        counts = torch.from_numpy(np.diff(matrix.indptr)).long()
        columns = torch.from_numpy(matrix.indices).long()
        values = torch.from_numpy(matrix.data).float()
        if largest:
            kept = best_of_each(torch.repeat_interleave(counts), values, largest)
            counts, columns, values = counts.clamp(max=largest), columns[kept], values[kept]
        self.starts = nn.functional.pad(counts.cumsum(0), (1, 0))
        self.columns, self.values = columns, values

    def times(self, dense: Tensor) -> Tensor:
        """The matrix product."""
        return nn.functional.embedding_bag(
            self.columns, dense, self.starts[:-1], mode="sum", per_sample_weights=self.values
        )

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each entry of these rows: its row's place in `rows`, its column and its value."""
        owners, places = ranges(self.starts[rows], self.starts[rows + 1])
        return owners, self.columns[places], self.values[places]


def take_the_saved_sizes(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A load hook that resizes buffers to their saved shapes, which depend on the training data."""
    for name, buffer in module.named_buffers(recurse=False):
        buffer.resize_(state[prefix + name].shape)


def ranges(starts: Tensor, stops: Tensor) -> tuple[Tensor, Tensor]:
    """Concatenate the ranges, and return each element's range index and its value.

    >>> [part.tolist() for part in ranges(torch.tensor([5, 2, 0]), torch.tensor([7, 2, 1]))]
    [[0, 0, 2], [5, 6, 0]]
    """
    owners = torch.repeat_interleave(stops - starts)
    shifts = stops - (stops - starts).cumsum(0)
    return owners, torch.arange(len(owners), device=owners.device) + shifts[owners]


def best_of_each(owners: Tensor, values: Tensor, count: int) -> Tensor:
    """The indices of each owner's `count` highest values, best first. Ties go to the earlier.

    >>> best_of_each(torch.tensor([0, 0, 0, 4]), torch.tensor([1, 3, 1, 2]), 2).tolist()
    [1, 0, 3]
    """
    order = values.argsort(descending=True, stable=True)
    owners, by_owner = owners[order].sort(stable=True)
    ranks = torch.arange(len(owners), device=owners.device) - torch.searchsorted(owners, owners)
    return order[by_owner[ranks < count]]
