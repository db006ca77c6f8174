"""The one trainer: Adam on the AW loss, a running average of the weights, and early stopping."""

import copy
import logging
import math
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.files import array_digest, digest
from mtaw.models.base import SoftmaxModel
from mtaw.training.batching import Batch, batches, choose_batch_size, epoch_order
from mtaw.training.checkpoint import Checkpoint
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.hardware import choose_device, choose_precision, keep_freed_memory
from mtaw.training.history import Epoch, History
from mtaw.training.loss import adaptive_weight_loss
from mtaw.training.softmax import LeanSoftmax

logger = logging.getLogger(__name__)

Validate = Callable[[SoftmaxModel], dict[str, float]]

# Averaging is a pass over every weight, and reading the loss waits for a GPU: not at each step.
STEPS_BETWEEN_AVERAGES = 8
AVERAGED_EPOCHS = 0.7


class Trainer:
    def __init__(
        self, model: SoftmaxModel, examples: Examples, loss: LossConfig, config: TrainingConfig
    ) -> None:
        keep_freed_memory()
        self.examples, self.loss, self.config = examples, loss, config
        self.device = choose_device(config.device)
        self.precision = choose_precision(config.precision, self.device)
        self.batch_size = choose_batch_size(config.batch_size, len(examples))
        self.steps_per_epoch = math.ceil(len(examples) / self.batch_size)
        self.model = model.to(self.device)
        self.average = copy.deepcopy(self.model).eval()  # what is validated and delivered
        self.optimizer = _adam(self.model, config)
        self.softmax = LeanSoftmax(model.item_count, self.batch_size, self.precision, self.device)

    def fit(self, checkpoint_path: Path, validate: Validate | None = None) -> History:
        """Train for `config.epochs`, or until validation stops improving."""
        weights = nn.ModuleDict({"model": self.model, "average": self.average})
        checkpoint = Checkpoint(checkpoint_path, self._fingerprint())
        history = checkpoint.restore(weights, self.optimizer)
        logger.info("Training on %s, with the softmax in %s", self.device, self.precision)
        while (
            len(history.epochs) < self.config.epochs
            and history.epochs_since_best < self.config.patience
        ):
            number, start = len(history.epochs) + 1, time.perf_counter()
            loss = self.train_epoch(number)
            seconds = time.perf_counter() - start
            history.add(Epoch(number, loss, seconds, validate(self.average) if validate else {}))
            checkpoint.save(weights, self.optimizer, history)
            logger.info("%s", history.epochs[-1])
        return history

    def train_epoch(self, number: int) -> float:
        """One pass over the examples. Returns the mean loss."""
        random = np.random.default_rng([self.config.seed, number])
        torch.manual_seed(random.integers(2**63).item())
        order = epoch_order(len(self.examples), self.config.recency, random)
        progress = tqdm(
            batches(self.examples, order, self.batch_size, self.model.window, self.device),
            desc=f"Epoch {number}",
            total=self.steps_per_epoch,
            leave=False,
            mininterval=0.5 if sys.stderr.isatty() else 30,  # spare a log file
        )
        self.model.train()
        total = torch.zeros((), dtype=torch.float64, device=self.device)
        with progress:
            for step, batch in enumerate(progress, start=1):
                total += self._step(batch)
                if step % STEPS_BETWEEN_AVERAGES == 0 or step == self.steps_per_epoch:
                    self._require_finite(total, number)
                    self._update_average((number - 1) * self.steps_per_epoch + step)
                    progress.set_postfix(loss=total.item() / step, refresh=False)
        return total.item() / self.steps_per_epoch

    def batch_loss(self, batch: Batch) -> Tensor:
        # Items first, so that their dense gradient comes last: autograd would copy it for each
        # sparse gradient that it adds afterwards.
        items = self.model.item_vectors()
        sessions = self.model.encode(batch.groups)
        log_odds = self.softmax.target_log_odds(sessions, items, batch.targets)
        return adaptive_weight_loss(log_odds, self.loss.gamma)

    def _step(self, batch: Batch) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.batch_loss(batch)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    @torch.no_grad()
    def _update_average(self, steps_so_far: int) -> None:
        # The span starts short, so that the starting weights are soon forgotten.
        span = min(AVERAGED_EPOCHS * self.steps_per_epoch, steps_so_far / 5)
        share = STEPS_BETWEEN_AVERAGES / (STEPS_BETWEEN_AVERAGES + span)
        for average, current in zip(
            self.average.parameters(), self.model.parameters(), strict=True
        ):
            average.lerp_(current, share)

    def _require_finite(self, total_loss: Tensor, epoch: int) -> None:
        if not total_loss.isfinite():
            raise UserError(
                f"The loss became {total_loss.item()} in epoch {epoch}, so training stopped. "
                "Try a lower training.learning_rate, loss.gamma or model.scale."
            )

    def _fingerprint(self) -> str:
        settings = [asdict(config) for config in (self.model.config, self.loss, self.config)]
        weights = [value.cpu().numpy() for value in self.model.state_dict().values()]
        arrays = array_digest(*vars(self.examples).values(), *weights)
        return digest([settings, self.device.type, str(self.precision), arrays])


def _adam(model: SoftmaxModel, config: TrainingConfig) -> torch.optim.Adam:
    encoder = [weight for weight in model.parameters() if weight is not model.items.weight]
    groups = [
        {"params": [model.items.weight], "lr": config.learning_rate},
        {"params": encoder, "lr": config.encoder_learning_rate or config.learning_rate},
    ]
    return torch.optim.Adam(groups, eps=config.adam_epsilon, fused=True)
