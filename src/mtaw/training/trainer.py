"""The one trainer: Adam on the AW loss, a running average of the weights, and early stopping."""

import copy
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from mtaw import native
from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.files import array_digest, code_digest, digest
from mtaw.models import build_model
from mtaw.models.base import SoftmaxModel
from mtaw.training import batching
from mtaw.training.checkpoint import Checkpoint
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.distributed import Team, current_team
from mtaw.training.hardware import choose_device, choose_precision, keep_freed_memory
from mtaw.training.history import Epoch, History
from mtaw.training.negatives import SampledSoftmax
from mtaw.training.objectives import adaptive_weight_loss, self_supervised_loss, with_repeats
from mtaw.training.optimizer import STEPS_BETWEEN_AVERAGES, Updates, gradients_by_row
from mtaw.training.softmax import rivals_for, target_log_odds

logger = logging.getLogger(__name__)

Validate = Callable[[SoftmaxModel], dict[str, float]]

STEPS_BETWEEN_CHECKS = 128  # reading the loss waits for a GPU, and for the other ranks


class Step(NamedTuple):
    batch: batching.Batch
    shares: Tensor  # [B]: each example's weight in the loss
    chance: Tensor  # draws the sampled softmax's items, alike on every rank


class Trainer:
    def __init__(
        self,
        model: SoftmaxModel,
        examples: Examples,
        loss: LossConfig,
        config: TrainingConfig,
        *,
        fixed_shapes: bool = False,  # as on a GPU, even on a CPU
        keeps_best: bool = False,
        is_fitted: bool = False,  # to more examples than these
    ) -> None:
        keep_freed_memory()
        self.examples, self.loss, self.config, self.team = examples, loss, config, current_team()
        self.device = choose_device(config.device)
        self.precision = choose_precision(config.precision, self.device)
        self.batch_size = batching.choose_batch_size(config.batch_size, len(examples))
        self.steps_per_epoch = math.ceil(len(examples) / self.batch_size)
        # Before `fit`, whose rounding may differ between machines.
        self._start = array_digest(*(value.cpu().numpy() for value in model.state_dict().values()))
        if not is_fitted:
            model.fit(examples)
        self.model = model.to(self.device)
        self.average = copy.deepcopy(self.model).eval()  # what is validated and delivered
        self._weights = nn.ModuleDict({"model": self.model, "average": self.average})
        self.best = copy.deepcopy(self.average) if keeps_best else None  # as of the best epoch
        if self.best:
            self._weights["best"] = self.best

        self.sampler = None
        if loss.is_sampled(model.item_count):
            clicks = np.bincount(examples.clicks, minlength=model.item_count)
            self.sampler = SampledSoftmax(clicks, loss.samples, self.device)
        self.rivals = rivals_for(
            self.sampler.samples if self.sampler else model.item_count,
            math.ceil(self.batch_size / self.team.size),
            self.precision,
            self.device,
            bounded=model.has_bounded_logits,
        )
        by_row = self.sampler is not None and not model.mixes_the_item_table
        self.updates = Updates(self.model, self.average, loss, config, by_row=by_row)
        self._on_device = None
        if fixed_shapes or self.device.type != "cpu":
            self._on_device = batching.DeviceExamples(examples, model.window, self.device)

    def fit(
        self, checkpoint_path: Path, validate: Validate | None = None, max_seconds: float = math.inf
    ) -> History:
        """Train for `config.epochs`, or until validation stops improving.

        An epoch after the first does not start if the passes would then take over `max_seconds`.
        """
        checkpoint = Checkpoint(checkpoint_path, self._fingerprint())
        history = self._resume(checkpoint)
        logger.info("Training %s %s", self.model.config.name, self.describe())
        if self.team.size > 1:
            config = replace(self.config, device="cpu" if self.device.type == "cpu" else "cuda")
            job = self.model.config, self.model.item_count, self.examples, self.loss, config
            self.team.announce((*job, {name: value.cpu() for name, value in self.state().items()}))
        while (
            len(history.epochs) < self.config.epochs
            and history.epochs_since_best < self.config.patience
        ):
            times = [epoch.seconds for epoch in history.epochs]
            if times and sum(times) + np.mean(times) > max_seconds:
                history.cap = "time"
                break
            number, start = len(history.epochs) + 1, time.perf_counter()
            loss = self.train_epoch(self.team.announce(number))
            seconds = time.perf_counter() - start
            history.add(Epoch(number, loss, seconds, validate(self.average) if validate else {}))
            if self.best and history.best_epoch == number:
                self.best.load_state_dict(self.average.state_dict())
            checkpoint.save(self.state(), history)
            logger.info("%s", history.epochs[-1])
        self.team.announce(None)
        if validate and history.best_epoch == self.config.epochs:
            history.cap = "epochs"
        return history

    def describe(self) -> str:
        softmax = (
            f"a softmax over {self.sampler.samples:,} samples"
            if self.sampler
            else "the exact softmax"
        )
        processes = f" in {self.team.size} processes" if self.team.size > 1 else ""
        precision = str(self.precision).removeprefix("torch.")
        return f"on {self.device}{processes}, with {softmax} in {precision}"

    def train_epoch(self, number: int) -> float:
        """One pass over the examples. Returns the mean loss."""
        progress = tqdm(
            self.steps(number),
            desc=f"Epoch {number}",
            total=self.steps_per_epoch,
            leave=False,
            disable=self.team.rank > 0,
            mininterval=0.5 if sys.stderr.isatty() else 30,  # spare a log file
        )
        self.model.train()
        self.updates.start_epoch(number)
        total = torch.zeros((), dtype=torch.float64, device=self.device)
        with progress:
            for done, step in enumerate(progress, start=1):
                total += self.take_gradients(step)
                self.updates.step()
                is_last = done == self.steps_per_epoch
                if done % STEPS_BETWEEN_AVERAGES == 0 or is_last:
                    so_far = (number - 1) * self.steps_per_epoch + done
                    self.updates.average(so_far, self.steps_per_epoch)
                if done % STEPS_BETWEEN_CHECKS == 0 or is_last:
                    mean = _require_finite(self.team.add_up(total.clone()).item() / done, number)
                    progress.set_postfix(loss=mean, refresh=False)
        self.updates.end_epoch()
        return mean

    def steps(self, epoch: int) -> Iterator[Step]:
        """An epoch's steps. All its randomness follows from the seed and its number."""
        random = np.random.default_rng([self.config.seed, epoch])
        torch.manual_seed(random.integers(2**62).item() + self.team.rank)
        nests = self.model.takes_nested_prefixes
        if nests:
            order = batching.session_order(self.examples, self.config.recency, random)
        else:
            order = batching.epoch_order(len(self.examples), self.config.recency, random)
        chosen, shares = batching.plan_epoch(order, self.batch_size, self.team)
        chances = torch.as_tensor(random.random(len(chosen)), device=self.device)
        if self._on_device:
            plan = (torch.as_tensor(array, device=self.device) for array in (chosen, shares))
            for rows, of_rows, chance in zip(*plan, chances, strict=True):
                yield Step(self._on_device.batch(rows), of_rows, chance)
            return
        packs = self.model.takes_packed_prefixes and native.can_take(self.model.items.weight)
        examples, window = self.examples, self.model.window
        for rows, of_rows, chance in zip(chosen, shares, chances, strict=True):
            if packs:
                batch = batching.packed_batch(examples, rows, window)
            elif nests:
                batch, places = batching.nested_batch(examples, rows, window)
                of_rows = of_rows[places]
            else:
                by_length = batching.by_length(examples, rows)
                batch = batching.sorted_batch(examples, rows[by_length], window, self.device)
                of_rows = of_rows[by_length]
            yield Step(batch, torch.from_numpy(of_rows), chance)

    def take_gradients(self, step: Step) -> Tensor:
        """Set each weight's gradient for the whole batch. Returns this rank's part of the loss."""
        self.model.zero_grad()
        groups, targets, _ = step.batch
        with gradients_by_row(self.model.items):
            self.model.refresh()
            sessions = self.model.encode(groups)
            if self.sampler:
                odds = self.sampler.target_log_odds(
                    self.model, self.rivals, sessions, targets, step.chance
                )
            else:
                odds = target_log_odds(self.rivals, sessions, self.model.item_vectors(), targets)
            if repeats := self.model.repeats(groups, sessions):
                odds = with_repeats(odds, repeats, targets)
            loss = adaptive_weight_loss(odds, self.loss.gamma, step.shares)
            weight = self.loss.self_supervision * 2**self.loss.gamma  # in step with the AW loss
            if weight and (second_view := self.model.second_view(groups)) is not None:
                loss = loss + weight * self_supervised_loss(sessions, second_view, step.shares)
            loss.backward()
        self.team.add_up_gradients(self.model)
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        weights = {f"weights/{name}": value for name, value in self._weights.state_dict().items()}
        return weights | self.updates.tensors()

    def load_state(self, state: dict[str, Tensor]) -> None:
        self._weights.load_state_dict(
            {n: state[f"weights/{n}"] for n in self._weights.state_dict()}
        )
        self.updates.load_tensors(state)

    def _resume(self, checkpoint: Checkpoint) -> History:
        state, history = checkpoint.load()
        if state:
            self.load_state(state)
        return history

    def _fingerprint(self) -> str:
        """Not of the hardware: a training may go on wherever there is room for it."""
        config = replace(self.config, device="auto", precision="auto")
        settings = [asdict(config) for config in (self.model.config, self.loss, config)]
        return digest([code_digest(), settings, self.examples.digest(), self._start])


def follow(team: Team) -> None:
    """What every rank but the first does: its part of each epoch that `Trainer.fit` announces."""
    while job := team.announce():
        model_config, item_count, examples, loss, config, state = job
        model = build_model(model_config, item_count)
        assert isinstance(model, SoftmaxModel)
        trainer = Trainer(model, examples, loss, config)
        trainer.load_state(state)
        while number := team.announce():
            trainer.train_epoch(number)


def _require_finite(loss: float, epoch: int) -> float:
    if not math.isfinite(loss):
        raise UserError(
            f"The loss became {loss} in epoch {epoch}, so training stopped. "
            "Try a lower training.learning_rate, loss.gamma or model.scale."
        )
    return loss
