"""From gradients to new weights, and the running average of the weights that is delivered."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor, nn

from mtaw import native
from mtaw.models.base import SoftmaxModel
from mtaw.training.config import LossConfig, TrainingConfig

STEPS_BETWEEN_AVERAGES = 8  # averaging is a pass over every weight
SQUARE_DECAY = 0.999  # Adam's second beta


@contextmanager
def gradients_by_row(table: nn.Embedding) -> Iterator[None]:
    """Spare each lookup in the block a gradient as large as the table.

    The table's gradient ends up sparse, unless the block also used the table whole.
    """
    lookups = []

    def detach(_: nn.Module, inputs: tuple[Tensor], vectors: Tensor) -> Tensor:
        lookups.append((inputs[0], vectors.detach().requires_grad_()))
        return lookups[-1][1]

    with table.register_forward_hook(detach):
        yield
    if not lookups:
        return
    rows = torch.cat([rows.flatten() for rows, _ in lookups])
    gradients = torch.cat([cast(Tensor, vectors.grad).flatten(0, -2) for _, vectors in lookups])
    if table.weight.grad is None:
        shape = table.weight.shape
        table.weight.grad = torch.sparse_coo_tensor(
            rows[None], gradients, shape, check_invariants=False
        )
    else:
        table.weight.grad.index_add_(0, rows, gradients)


class Updates:
    """Adam. With `by_row`, the item table is left to `RowUpdates`."""

    def __init__(
        self,
        model: SoftmaxModel,
        average: SoftmaxModel,
        loss: LossConfig,
        config: TrainingConfig,
        *,
        by_row: bool,
    ) -> None:
        # The AW loss multiplies gradients by about 2^γ. What is set against them must follow.
        self._config = config = replace(
            config,
            adam_epsilon=config.adam_epsilon * 2**loss.gamma,
            weight_decay=config.weight_decay * 2**loss.gamma,
        )
        table = model.items.weight
        encoder = [weight for weight in model.parameters() if weight is not table]
        groups = [{"params": encoder, "lr": config.encoder_learning_rate or config.learning_rate}]
        if not by_row:
            groups.append({"params": [table], "lr": config.learning_rate})
        self.adam = torch.optim.Adam(
            groups, eps=config.adam_epsilon, weight_decay=config.weight_decay, fused=True
        )
        self._starting_rates = [group["lr"] for group in self.adam.param_groups]
        self.rows = RowUpdates(table, average.items.weight, config) if by_row else None
        self._averaged = [
            (mean, weight)
            for mean, weight in zip(average.parameters(), model.parameters(), strict=True)
            if weight is not table or not by_row
        ]

    def start_epoch(self, number: int) -> None:
        every = self._config.decay_epochs
        factor = 0.1 ** ((number - 1) // every) if every else 1
        for group, rate in zip(self.adam.param_groups, self._starting_rates, strict=True):
            group["lr"] = rate * factor
        if self.rows:
            self.rows.learning_rate = self._config.learning_rate * factor

    @torch.no_grad()
    def step(self) -> None:
        self.adam.step()
        if self.rows:
            self.rows.step()

    @torch.no_grad()
    def average(self, steps_so_far: int, steps_per_epoch: int) -> None:
        # The span starts short, so that the starting weights are soon forgotten.
        span = min(self._config.averaged_epochs * steps_per_epoch, steps_so_far / 5)
        share = STEPS_BETWEEN_AVERAGES / (STEPS_BETWEEN_AVERAGES + span)
        for mean, weight in self._averaged:
            mean.lerp_(weight, share)
        if self.rows:
            self.rows.log_decay += math.log1p(-share) if span else -100  # exp(-100) is as 0

    def end_epoch(self) -> None:
        if self.rows:
            self.rows.catch_up()

    def tensors(self) -> dict[str, Tensor]:
        state = self.adam.state_dict()["state"]
        named = {f"adam/{i}/{name}": value for i in state for name, value in state[i].items()}
        rows = self.rows.state_dict() if self.rows else {}
        return named | {f"rows/{name}": value for name, value in rows.items()}

    def load_tensors(self, tensors: dict[str, Tensor]) -> None:
        adam: dict[str, Any] = self.adam.state_dict() | {"state": {}}
        rows = {}
        for key, value in tensors.items():
            match key.split("/"):
                case ["adam", index, name]:
                    adam["state"].setdefault(int(index), {})[name] = value
                case ["rows", name]:
                    rows[name] = value
        self.adam.load_state_dict(adam)
        if self.rows:
            self.rows.load_state_dict(rows)


class RowUpdates(nn.Module):
    """Adam and the average for only the rows that a step used, so its cost ignores the others.

    A row makes up for the decay that it missed when it is next used. It has no momentum: it moves
    at once as far as Adam would move it over the next steps, in which it may not be used.
    """

    squares: Tensor
    steps: Tensor
    log_decay: Tensor  # of the average, over all steps so far
    steps_at_last_use: Tensor
    log_decay_at_last_use: Tensor

    def __init__(self, table: Tensor, average: Tensor, config: TrainingConfig) -> None:
        super().__init__()
        self._weights, self._config = (table, average), config
        self.learning_rate = config.learning_rate
        self.register_buffer("squares", torch.zeros_like(table))
        for name in ("steps", "log_decay"):
            self.register_buffer(name, table.new_zeros((), dtype=torch.float64))
            self.register_buffer(
                f"{name}_at_last_use", table.new_zeros(len(table), dtype=torch.float64)
            )

    def step(self) -> None:
        table, average = self._weights
        assert table.grad is not None
        gradients = table.grad._values()
        rows, order = table.grad._indices()[0].sort(stable=True)
        self.steps += 1
        correction = 1 / (1 - SQUARE_DECAY**self.steps)
        rate, epsilon = float(self.learning_rate), float(self._config.adam_epsilon)
        if native.can_take(table):
            rows, counts = rows.unique_consecutive(return_counts=True)
            starts = nn.functional.pad(counts.cumsum(0), (1, 0))
            if self._config.weight_decay:
                gradients.index_add_(0, order[starts[:-1]], self._weight_decay(rows))
            native.call(
                "update_rows",
                *(len(rows), table.shape[1], rows, starts, order, gradients.contiguous()),
                *(*self._decays(rows), 1 - SQUARE_DECAY, correction.item(), rate, epsilon),
                *(table, self.squares, average),
            )
            return
        # Each copy of a row gets the row's whole gradient, so shapes stay fixed and writes agree.
        first_copy = torch.searchsorted(rows, rows)
        summed = torch.zeros_like(gradients).index_add_(0, first_copy, gradients[order])[first_copy]
        if self._config.weight_decay:
            summed += self._weight_decay(rows)
        square_decays, average_decays = (decays[:, None] for decays in self._decays(rows))
        squares = self.squares[rows].mul_(square_decays)
        self.squares.index_copy_(0, rows, squares.addcmul_(summed, summed, value=1 - SQUARE_DECAY))
        weights = table[rows]
        average.index_copy_(0, rows, weights.lerp(average[rows], average_decays))
        spread = squares.mul_(correction).sqrt_().add_(epsilon)
        table.index_copy_(0, rows, weights.addcdiv_(summed, spread, value=-rate))

    @torch.no_grad()
    def catch_up(self) -> None:
        """Bring every row's average up to date."""
        table, average = self._weights
        average.lerp_(
            table, -(self.log_decay - self.log_decay_at_last_use).expm1().float()[:, None]
        )
        self.log_decay_at_last_use.copy_(self.log_decay)

    def _weight_decay(self, rows: Tensor) -> Tensor:
        """Its gradient over all the steps since each row's last use."""
        missed = (self.steps - self.steps_at_last_use[rows]).float()[:, None]
        return self._weights[0].index_select(0, rows).mul_(self._config.weight_decay * missed)

    def _decays(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Of the squares and of the average, since each row's last use, which becomes now."""
        of_squares = ((self.steps - self.steps_at_last_use[rows]) * math.log(SQUARE_DECAY)).exp()
        of_average = (self.log_decay - self.log_decay_at_last_use[rows]).exp()
        self.steps_at_last_use.index_copy_(0, rows, self.steps.expand(len(rows)))
        self.log_decay_at_last_use.index_copy_(0, rows, self.log_decay.expand(len(rows)))
        return of_squares.float(), of_average.float()
