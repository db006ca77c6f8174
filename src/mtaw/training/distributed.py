"""Several processes that train one model, as `torchrun` starts them.

Rank 0 alone reads, validates and writes. It broadcasts each job, so the others need no shared
disk. All take a part of every batch, and all-reduce their gradients.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

# The other ranks wait while rank 0 prepares data or validates. If it dies, torchrun ends them.
IDLE_TIMEOUT = timedelta(days=7)
STEP_TIMEOUT = timedelta(minutes=10)  # within an epoch, a rank that is this late is stuck


class RankFailed(RuntimeError):
    """Raised on the ranks that did not fail themselves."""


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1
    step_group: Any = None  # all the ranks, with `STEP_TIMEOUT`

    def broadcast(self, message: Any = None) -> Any:
        """Rank 0's message, on every rank."""
        box = [message]
        if self.size > 1:
            dist.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return box[0]

    @contextmanager
    def together(self) -> Iterator[None]:
        """If the block fails on one rank it fails on all, so that none is left waiting."""
        failure = None
        try:
            yield
        except Exception as error:
            failure = error
            raise
        finally:
            if self.size > 1 and self._maximum(bool(failure)):
                causes: list[str | None] = [None] * self.size
                own = failure and f"Rank {self.rank} failed: {failure}"
                dist.all_gather_object(causes, own, group=self.step_group)
                if not failure:
                    raise RankFailed(next(filter(None, causes)))

    def all_reduce(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(tensor, group=self.step_group)
        return tensor

    def all_reduce_gradients(self, model: nn.Module) -> None:
        if self.size == 1:
            return
        dense = []
        for weight in model.parameters():
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = self._all_gather_rows(weight.grad)
            elif weight.grad is not None:
                dense.append(weight.grad)
        if dense:
            total = self.all_reduce(torch.cat([gradient.flatten() for gradient in dense]))
            for gradient, part in zip(dense, total.split([g.numel() for g in dense]), strict=True):
                gradient.copy_(part.view_as(gradient))

    def _all_gather_rows(self, gradient: Tensor) -> Tensor:
        """`all_gather` needs equal sizes, so each rank pads its rows with gradients of zero."""
        rows, values = gradient._indices()[0], gradient._values()
        padding = self._maximum(len(rows)) - len(rows)
        gathered = []
        for own in (torch.cat([rows, rows[:1].expand(padding)]), F.pad(values, (0, 0, 0, padding))):
            parts = [torch.empty_like(own) for _ in range(self.size)]
            dist.all_gather(parts, own.contiguous(), group=self.step_group)
            gathered.append(torch.cat(parts))
        return torch.sparse_coo_tensor(
            gathered[0][None], gathered[1], gradient.shape, check_invariants=False
        )

    def _maximum(self, number: int) -> int:
        """Over the ranks. It goes through the CPU, so no rank waits for its GPU."""
        box = torch.tensor(int(number))
        dist.all_reduce(box, dist.ReduceOp.MAX, group=self.step_group)
        return int(box)


_joined = [World()]


def current_world() -> World:
    return _joined[-1]


@contextmanager
def joined_world(init_method: str = "env://") -> Iterator[World]:
    """Join the processes that `RANK` and `WORLD_SIZE` describe."""
    rank, size, backend = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), "gloo"
    # With too few GPUs, `choose_device` refuses to use any.
    if torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", 1)):
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        backend = "cpu:gloo,cuda:nccl"
    dist.init_process_group(backend, init_method, IDLE_TIMEOUT, size, rank)
    _joined.append(world := World(rank, size, dist.new_group(timeout=STEP_TIMEOUT)))
    try:
        yield world
        dist.barrier()  # a rank may abort if it exits while Gloo's threads still hold its tensors
    finally:
        _joined.pop()
        dist.destroy_process_group()
