"""Several processes that train one model, as `torchrun` starts them.

Rank 0 leads: it alone reads, validates and writes. It sends the others each job, so they need no
shared disk. All take a share of every batch, and add up their gradients.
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

# The others wait while the leader prepares data or validates. If it dies, torchrun ends them.
PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    def announce(self, message: Any = None) -> Any:
        """The leader's message, on every rank."""
        box = [message]
        if self.size > 1:
            dist.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return box[0]

    def add_up(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def add_up_gradients(self, model: nn.Module) -> None:
        if self.size == 1:
            return
        dense = []
        for weight in model.parameters():
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = self._gather_rows(weight.grad)
            elif weight.grad is not None:
                dense.append(weight.grad)
        total = self.add_up(torch.cat([gradient.flatten() for gradient in dense]))
        for gradient, part in zip(dense, total.split([g.numel() for g in dense]), strict=True):
            gradient.copy_(part.view_as(gradient))

    def _gather_rows(self, gradient: Tensor) -> Tensor:
        rows, values = gradient._indices()[0], gradient._values()
        if rows.is_cpu:  # a GPU's batches all have one shape
            most = torch.tensor(len(rows))
            dist.all_reduce(most, dist.ReduceOp.MAX)
            filling = int(most) - len(rows)
            rows, values = (
                torch.cat([rows, rows[:1].expand(filling)]),
                F.pad(values, (0, 0, 0, filling)),
            )
        gathered = []
        for part in (rows, values.contiguous()):
            parts = [torch.empty_like(part) for _ in range(self.size)]
            dist.all_gather(parts, part)
            gathered.append(torch.cat(parts))
        return torch.sparse_coo_tensor(
            gathered[0][None], gathered[1], gradient.shape, check_invariants=False
        )


_joined = [Team()]


def current_team() -> Team:
    return _joined[-1]


@contextmanager
def joined_team(init_method: str = "env://") -> Iterator[Team]:
    """Join the processes that `RANK` and `WORLD_SIZE` describe."""
    team = Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    backend = "gloo"
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        backend = "cpu:gloo,cuda:nccl"
    dist.init_process_group(backend, init_method, PATIENCE, team.size, team.rank)
    _joined.append(team)
    try:
        yield team
        dist.barrier()  # a rank may abort if it exits while Gloo's threads still hold its tensors
    finally:
        _joined.pop()
        dist.destroy_process_group()
