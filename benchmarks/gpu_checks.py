"""The GPU's tests. They need only torch, so that `benchmarks.gpu` can run them on a bare machine.

`tests/test_gpu_path.py` also runs them with the CPU standing in, on the GPU's fixed shapes.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from mtaw.data.examples import Examples
from mtaw.evaluation.ranking import recommend
from mtaw.models import build_model
from mtaw.models.base import SoftmaxModel
from mtaw.models.config import ModelConfig
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.trainer import Trainer

ITEMS = 20
CYCLES = [[(start + 3 * n) % ITEMS for n in range(3 + start % 3)] for start in range(ITEMS)] * 10
# Without dropout, whose random numbers differ between devices.
MODEL = ModelConfig(input_dropout=0, interest_dropout=0, item_dropout=0)
# A large epsilon keeps Adam from magnifying rounding errors.
TRAINING = TrainingConfig(epochs=2, batch_size=64, precision="float32", adam_epsilon=1e-2)
READS_FROM_DEVICE = ("_local_scalar_dense", "nonzero", "unique", "masked_select", "_coalesce")


def _trainer(device: Any, softmax: Any, *, as_gpu: bool = True, **changes: Any) -> Trainer:
    model = build_model(changes.pop("model", MODEL), ITEMS)
    assert isinstance(model, SoftmaxModel)
    loss = LossConfig(softmax=softmax, samples=8)
    config = replace(TRAINING, device=device, **changes)
    return Trainer(model, Examples.from_sessions(CYCLES), loss, config, fixed_shapes=as_gpu)


def _assert_same_weights(first: Trainer, second: Trainer) -> None:
    weights = first.average.state_dict(), second.average.state_dict()
    assert_close(*weights, atol=2e-3, rtol=0, check_device=False)


def gradients_agree_with_the_cpu(device: str, softmax: str, folder: Path) -> None:
    for precision, tolerance in [("float32", 1e-4), ("bfloat16", 3e-2)]:
        ours, cpu = (
            _trainer(device, softmax, precision=precision),
            _trainer("cpu", softmax, as_gpu=False),
        )
        gradients = []
        for trainer in (ours, cpu):
            trainer.take_gradients(list(trainer.steps(1))[-1])  # a short batch
            parts = [
                w.grad.to_dense().flatten()
                for w in trainer.model.parameters()
                if w.grad is not None
            ]
            gradients.append(torch.cat(parts).cpu())
        assert (gradients[0] - gradients[1]).norm() <= tolerance * gradients[1].norm(), precision


def it_learns_a_planted_pattern(device: str, softmax: str, folder: Path) -> None:
    trainer = _trainer(
        device, softmax, model=ModelConfig(), epochs=15, adam_epsilon=1e-8, precision="bfloat16"
    )
    trainer.fit(folder / "checkpoint")
    best = recommend(trainer.average, [cycle[:-1] for cycle in CYCLES], k=1)[:, 0]
    assert np.array_equal(best, [cycle[-1] for cycle in CYCLES])


def _resumes_on(second_device: str, device: str, softmax: str, folder: Path) -> None:
    validated = []

    def validate(model: SoftmaxModel) -> dict[str, float]:
        validated.append(model)
        if len(validated) == 2:
            raise InterruptedError
        return {}

    unbroken = _trainer(device, softmax)
    unbroken.fit(folder / "unbroken")
    with suppress(InterruptedError):
        _trainer(device, softmax).fit(folder / "broken", validate)
    resumed = _trainer(second_device, softmax, as_gpu=second_device != "cpu")
    resumed.fit(folder / "broken", validate)
    assert len(validated) == 3, "it started afresh"
    _assert_same_weights(resumed, unbroken)


def it_resumes(device: str, softmax: str, folder: Path) -> None:
    _resumes_on(device, device, softmax, folder)


def its_checkpoint_goes_on_on_a_cpu(device: str, softmax: str, folder: Path) -> None:
    _resumes_on("cpu", device, softmax, folder)


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[str, object]] = []

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operation(*args, **kwargs or {})
        self.calls.append((str(operation), getattr(result, "shape", None)))
        return result


def every_step_has_the_same_shapes_and_reads_nothing_back(
    device: str, softmax: str, folder: Path
) -> None:
    trainer = _trainer(device, softmax, model=ModelConfig(), precision="bfloat16")
    trainer.train_epoch(1)
    steps, recordings = trainer.steps(2), []
    next(steps)  # sends the epoch's order to the device
    for _ in range(trainer.steps_per_epoch - 1):
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("error")
        try:
            with _Recorder() as recorder:
                trainer.take_gradients(next(steps))
                trainer.updates.step()
        finally:
            if device == "cuda":
                torch.cuda.set_sync_debug_mode("default")
        recordings.append(recorder.calls)
    assert all(calls == recordings[0] for calls in recordings)
    reads = {name for name, _ in recordings[0] if any(word in name for word in READS_FROM_DEVICE)}
    assert not reads, reads


CHECKS: list[Callable[[str, str, Path], None]] = [
    gradients_agree_with_the_cpu,
    it_learns_a_planted_pattern,
    it_resumes,
    its_checkpoint_goes_on_on_a_cpu,
    every_step_has_the_same_shapes_and_reads_nothing_back,
]
