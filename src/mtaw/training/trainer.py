"""The one trainer: Adam on the objective that it is handed, with an EMA and early stopping."""

import copy
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.files import code_digest, digest
from mtaw.models.base import SoftmaxModel
from mtaw.plugins import plugin_digest
from mtaw.randomness import seeded
from mtaw.training import batching, hardware
from mtaw.training.checkpoint import Checkpoint
from mtaw.training.config import Recipe, TrainingConfig
from mtaw.training.distributed import World, current_world
from mtaw.training.history import Epoch, History
from mtaw.training.negatives import Negatives, SampledNegatives
from mtaw.training.objectives import Objective, objective_class
from mtaw.training.optimizer import STEPS_BETWEEN_EMA_UPDATES, Optimizer, gradients_by_row
from mtaw.training.softmax import Predictions

logger = logging.getLogger(__name__)

Validate = Callable[[SoftmaxModel], dict[str, float]]

STEPS_BETWEEN_CHECKS = 128  # reading the loss waits for a GPU, and for the other ranks
# With so many examples the validation curve is smooth, so one epoch without a real gain is enough.
SMOOTH_EXAMPLES = 300_000
LEAST_GAIN = 0.05  # in validation NDCG@20; a smaller one is noise


class Trainer:
    def __init__(
        self,
        model: SoftmaxModel,
        examples: Examples,
        objective: Objective,
        negatives: Negatives,
        config: TrainingConfig,
    ) -> None:
        hardware.keep_freed_memory()
        self.examples, self.objective, self.config = examples, objective, config
        self.world, device = current_world(), hardware.choose_device(config.device)
        self.model, self.negatives = model.to(device), negatives.to(device)
        self.ema = copy.deepcopy(self.model).eval()  # what is validated and delivered
        self.best = self.ema  # as of the best epoch
        self.batch_size = batching.choose_batch_size(config.batch_size, len(examples))
        self.steps_per_epoch = math.ceil(len(examples) / self.batch_size)
        self.batches = batching.grouped_batches if device.type == "cpu" else batching.fixed_batches
        logit_count = negatives.count * math.ceil(self.batch_size / self.world.size)
        precision = hardware.choose_precision(config.precision, device)
        self.buffer = hardware.large_buffer(logit_count, precision, device)
        by_row = negatives.is_sampled and not model.mixes_the_item_table
        self.optimizer = Optimizer(model, self.ema, config, objective.gradient_scale, by_row=by_row)

    @classmethod
    def from_recipe(cls, model: SoftmaxModel, examples: Examples, recipe: Recipe) -> Self:
        loss, negatives = recipe.loss, Negatives(model.item_count)
        if loss.is_sampled(model.item_count):
            item_clicks = np.bincount(examples.clicks, minlength=model.item_count)
            negatives = SampledNegatives(item_clicks, loss.samples)
        objective_type = objective_class(loss.name)
        objective = objective_type(**loss.values_of(each.name for each in fields(objective_type)))
        return cls(model, examples, objective, negatives, recipe.training)

    def fit(
        self,
        checkpoint_path: Path,
        validate: Validate | None = None,
        max_seconds: float = math.inf,
        origin: str = "",  # a digest of the model that this training continues
    ) -> History:
        """Train for `config.epochs`, or until validation stops improving.

        An epoch after the first does not start if the passes would then take over `max_seconds`.
        """
        if validate:
            self.best = copy.deepcopy(self.ema)
        checkpoint = Checkpoint(checkpoint_path, self._fingerprint(origin))
        state, history = checkpoint.load()
        if state:
            self.load_state(state)
        del state
        logger.info("Training %s %s", self.model.config.name, self.describe())
        with seeded(self.config.seed), self._with_other_ranks():
            while self._goes_on(history, max_seconds):
                number, start = len(history.epochs) + 1, time.perf_counter()
                loss = self.train_epoch(self.world.broadcast(number))
                seconds = time.perf_counter() - start
                history.add(Epoch(number, loss, seconds, validate(self.ema) if validate else {}))
                if validate and history.best_epoch == number:
                    self.best.load_state_dict(self.ema.state_dict())
                checkpoint.save(self.state(), history)
                logger.info("%s", history.epochs[-1])
        if validate and history.best_epoch == self.config.epochs:
            history.cap = "epochs"
        return history

    def describe(self) -> str:
        processes = f" in {self.world.size} processes" if self.world.size > 1 else ""
        precision = str(self.buffer.dtype).removeprefix("torch.")
        return f"on {self.model.device}{processes}, with {self.negatives} in {precision}"

    def train_epoch(self, number: int) -> float:
        """One pass over the examples. Returns the mean loss."""
        progress = tqdm(
            self.steps(number),
            desc=f"Epoch {number}",
            total=self.steps_per_epoch,
            leave=False,
            disable=self.world.rank > 0 or not logger.isEnabledFor(logging.INFO),
            mininterval=0.5 if sys.stderr.isatty() else 30,  # spare a log file
        )
        self.model.train()
        self.optimizer.start_epoch(number)
        total = torch.zeros((), dtype=torch.float64, device=self.model.device)
        with progress:
            for done, step in enumerate(progress, start=1):
                total += self.take_gradients(*step)
                self.optimizer.step()
                is_last = done == self.steps_per_epoch
                if done % STEPS_BETWEEN_EMA_UPDATES == 0 or is_last:
                    so_far = (number - 1) * self.steps_per_epoch + done
                    self.optimizer.update_ema(so_far, self.steps_per_epoch)
                if done % STEPS_BETWEEN_CHECKS == 0 or is_last:
                    mean = self.world.all_reduce(total.clone()).item() / done
                    progress.set_postfix(loss=_require_finite(mean, number), refresh=False)
        self.optimizer.end_epoch()
        return mean

    def steps(self, epoch: int) -> Iterator[tuple[batching.Batch, Tensor]]:
        """Each batch, with a random number for its negatives. All follow from seed and epoch."""
        random = np.random.default_rng([self.config.seed, epoch])
        torch.manual_seed(random.integers(2**62).item() + self.world.rank)
        if self.model.is_causal:
            order = batching.session_order(self.examples, self.config.recency, random)
        else:
            order = batching.epoch_order(len(self.examples), self.config.recency, random)
        plan = batching.plan_epoch(order, self.batch_size, self.world)
        chances = torch.as_tensor(random.random(self.steps_per_epoch), device=self.model.device)
        return zip(self.batches(self.model, self.examples, *plan), chances, strict=True)

    def take_gradients(self, batch: batching.Batch, chance: Tensor) -> Tensor:
        """Set each weight's gradient for the whole batch. Returns this rank's part of the loss."""
        model, (groups, targets, sample_weights) = self.model, batch
        model.zero_grad()
        with self.world.together(), gradients_by_row(model.items.ids):
            model.refresh()
            sessions = torch.cat([model.session_vectors(prefixes) for prefixes in groups])
            negatives = self.negatives(targets, chance)
            predictions = Predictions(model, groups, sessions, targets, negatives, self.buffer)
            losses = self.objective.losses(predictions)
            if losses.shape != targets.shape:
                raise UserError(
                    f"{type(self.objective).__name__}.losses must give one for each example."
                )
            weight = self.objective.self_supervision * self.objective.gradient_scale
            if weight and (second := model.self_supervised_losses(groups, sessions)) is not None:
                losses = losses + weight * second
            loss = losses @ sample_weights
            loss.backward()
        self.world.all_reduce_gradients(model)
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        weights = {f"weights/{name}": value for name, value in self._models().state_dict().items()}
        return weights | self.optimizer.state()

    def load_state(self, state: dict[str, Tensor]) -> None:
        models = self._models()
        models.load_state_dict({name: state[f"weights/{name}"] for name in models.state_dict()})
        self.optimizer.load_state(state)

    def _models(self) -> nn.Module:
        best = {} if self.best is self.ema else {"best": self.best}
        return nn.ModuleDict({"model": self.model, "ema": self.ema} | best)

    def _goes_on(self, history: History, max_seconds: float) -> bool:
        times = [epoch.seconds for epoch in history.epochs]
        if len(times) >= self.config.epochs or self._has_converged(history):
            return False
        if times and sum(times) + np.mean(times) > max_seconds:
            history.cap = "time"
        return not history.cap

    def _has_converged(self, history: History) -> bool:
        if self.config.patience:
            return history.epochs_since_best >= self.config.patience
        patience = 1 if len(self.examples) >= SMOOTH_EXAMPLES else 2
        return history.gain_of_latest(patience) < LEAST_GAIN

    def _fingerprint(self, origin: str) -> str:
        """Without the hardware, so that a training may resume on other hardware."""
        config = replace(self.config, device="auto", precision="auto")
        settings = [asdict(each) for each in (self.model.config, self.objective, config)]
        of_data = [self.model.item_count, str(self.negatives), self.examples.digest()]
        classes = [
            f"{type(it).__module__}:{type(it).__name__}" for it in (self.model, self.objective)
        ]
        plugins = plugin_digest(name for name in classes if not name.startswith("mtaw."))
        return digest([code_digest(), classes, plugins, settings, of_data, origin])

    @contextmanager
    def _with_other_ranks(self) -> Iterator[None]:
        """Send them the job, and release them when it ends, even by an error."""
        if self.world.size == 1:
            yield
            return
        model, negatives = (copy.deepcopy(part).cpu() for part in (self.best, self.negatives))
        config = replace(self.config, device=self.model.device.type)  # type: ignore[arg-type]
        state = {name: values.cpu() for name, values in self.state().items()}
        self.world.broadcast((model, self.examples, self.objective, negatives, config, state))
        with self.world.together():
            pass  # the others set up their trainers
        try:
            yield
        finally:
            self.world.broadcast(None)


def follow(world: World) -> None:
    """What every rank but 0 does: its part of each epoch that `Trainer.fit` broadcasts."""
    while job := world.broadcast():
        try:
            _follow_job(world, *job)
        except Exception as error:  # rank 0 reports it, and may go on to a study's next cell
            logger.debug("Rank %d left a training: %s", world.rank, error)


def _follow_job(world: World, *job: Any) -> None:
    *arguments, state = job
    with world.together():
        trainer = Trainer(*arguments)
        trainer.load_state(state)
    while number := world.broadcast():
        try:
            trainer.train_epoch(number)
        except Exception:
            world.broadcast()  # rank 0 has failed too, and ends the job
            raise


def _require_finite(loss: float, epoch: int) -> float:
    if not math.isfinite(loss):
        raise UserError(
            f"The loss became {loss} in epoch {epoch}, so training stopped. "
            "Try a lower training.learning_rate, loss.gamma or model.scale."
        )
    return loss
