"""Adam, and the exponential moving average (EMA) of the weights, which is the model delivered."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor, nn

from mtaw.models.base import SoftmaxModel
from mtaw.training.config import TrainingConfig

STEPS_BETWEEN_EMA_UPDATES = 8  # each is a pass over every weight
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


class Optimizer:
    """With `by_row`, the item table is left to `RowOptimizer`."""

    def __init__(
        self,
        model: SoftmaxModel,
        ema: SoftmaxModel,
        config: TrainingConfig,
        gradient_scale: float,
        *,
        by_row: bool,
    ) -> None:
        # These two act against the gradients, so they must follow the objective's scale.
        self._config = config = replace(
            config,
            adam_epsilon=config.adam_epsilon * gradient_scale,
            weight_decay=config.weight_decay * gradient_scale,
        )
        table = model.items.ids.weight
        encoder = [weight for weight in model.parameters() if weight is not table]
        groups = [{"params": encoder, "lr": config.encoder_learning_rate or config.learning_rate}]
        if not by_row:
            groups.append({"params": [table], "lr": config.learning_rate})
        self.adam = torch.optim.Adam(
            groups, eps=config.adam_epsilon, weight_decay=config.weight_decay, fused=True
        )
        self._starting_rates = [group["lr"] for group in self.adam.param_groups]
        self.rows = RowOptimizer(table, ema.items.ids.weight, config) if by_row else None
        self._averaged = [
            (mean, weight)
            for mean, weight in zip(ema.parameters(), model.parameters(), strict=True)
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
    def update_ema(self, steps_so_far: int, steps_per_epoch: int) -> None:
        # The span starts short, so that the starting weights are soon forgotten.
        span = min(self._config.averaged_epochs * steps_per_epoch, steps_so_far / 5)
        share = STEPS_BETWEEN_EMA_UPDATES / (STEPS_BETWEEN_EMA_UPDATES + span)
        for mean, weight in self._averaged:
            mean.lerp_(weight, share)
        if self.rows:
            self.rows.log_decay += math.log1p(-share) if span else -100  # exp(-100) is as 0

    def end_epoch(self) -> None:
        if self.rows:
            self.rows.catch_up()

    def state(self) -> dict[str, Tensor]:
        state = self.adam.state_dict()["state"]
        named = {f"adam/{i}/{name}": value for i in state for name, value in state[i].items()}
        rows = self.rows.state_dict() if self.rows else {}
        return named | {f"rows/{name}": value for name, value in rows.items()}

    def load_state(self, tensors: dict[str, Tensor]) -> None:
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


class RowOptimizer(nn.Module):
    """Lazy Adam and EMA: a step touches only the rows that it used, whatever the table's size.

    A row makes up for the decay that it missed when it is next used. It has no momentum: it moves
    at once as far as Adam would move it over the next steps, in which it may not be used.
    """

    squares: Tensor
    steps: Tensor
    log_decay: Tensor  # of the EMA, over all steps so far
    steps_at_last_use: Tensor
    log_decay_at_last_use: Tensor

    def __init__(self, table: Tensor, ema: Tensor, config: TrainingConfig) -> None:
        super().__init__()
        self._weights, self._config = (table, ema), config
        self.learning_rate = config.learning_rate
        self.has_fixed_shapes = table.device.type != "cpu"  # counting distinct rows stalls a GPU
        self.register_buffer("squares", torch.zeros_like(table))
        for name in ("steps", "log_decay"):
            self.register_buffer(name, table.new_zeros((), dtype=torch.float64))
            self.register_buffer(
                f"{name}_at_last_use", table.new_zeros(len(table), dtype=torch.float64)
            )

    def step(self) -> None:
        table, ema = self._weights
        assert table.grad is not None
        rows, gradients = _summed_by_row(table.grad, self.has_fixed_shapes)
        self.steps += 1
        missed_steps = _advance(self.steps_at_last_use, rows, self.steps)
        ema_decay = _advance(self.log_decay_at_last_use, rows, self.log_decay).exp_()
        weights = table.index_select(0, rows)
        if self._config.weight_decay:
            gradients.addcmul_(weights, missed_steps, value=self._config.weight_decay)
        ema.index_put_((rows,), ema.index_select(0, rows).lerp_(weights, 1 - ema_decay))
        squares = self.squares.index_select(0, rows).mul_(SQUARE_DECAY**missed_steps)
        squares.addcmul_(gradients, gradients, value=1 - SQUARE_DECAY)
        self.squares.index_put_((rows,), squares)
        spread = squares.div_(1 - SQUARE_DECAY**self.steps).sqrt_().add_(self._config.adam_epsilon)
        table.index_put_((rows,), weights.addcdiv_(gradients, spread, value=-self.learning_rate))

    @torch.no_grad()
    def catch_up(self) -> None:
        """Bring every row's EMA up to date."""
        table, ema = self._weights
        ema.lerp_(table, -(self.log_decay - self.log_decay_at_last_use).expm1().float()[:, None])
        self.log_decay_at_last_use.copy_(self.log_decay)


def _summed_by_row(gradient: Tensor, may_repeat: bool) -> tuple[Tensor, Tensor]:
    """The rows and their gradients. If a row repeats, each copy has its whole gradient."""
    rows, values = gradient._indices()[0], gradient._values()
    if not may_repeat:
        distinct, places = rows.unique(return_inverse=True)
        sums = values.new_zeros(len(distinct), values.shape[1])
        return distinct, sums.index_add_(0, places, values)
    places = torch.searchsorted(rows.sort().values, rows)
    return rows, torch.zeros_like(values).index_add_(0, places, values).index_select(0, places)


def _advance(at_last_use: Tensor, rows: Tensor, now: Tensor) -> Tensor:
    """[rows, 1]: how far a counter has moved since each row's last use, which becomes now."""
    elapsed = now - at_last_use.index_select(0, rows)
    at_last_use.index_copy_(0, rows, now.expand(len(rows)))
    return elapsed.float()[:, None]
