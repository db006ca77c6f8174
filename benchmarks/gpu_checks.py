"""The GPU's tests. They need neither pytest nor Kedro, so `benchmarks.gpu` runs on a bare machine.

`tests/test_gpu_path.py` also runs them with the CPU standing in, on the GPU's fixed shapes.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from mtaw.data.examples import Examples
from mtaw.evaluation import protocol, second_stage
from mtaw.evaluation.ranking import evaluate, recommend
from mtaw.inference.filters import Filter
from mtaw.inference.stages import scorer_of
from mtaw.models.base import Model, SoftmaxModel
from mtaw.models.registry import MODELS, build_model, model_class
from mtaw.training.batching import fixed_batches
from mtaw.training.config import Recipe
from mtaw.training.hardware import choose_device
from mtaw.training.trainer import Trainer

ITEMS = 20
CYCLES = [[(start + 3 * n) % ITEMS for n in range(3 + start % 3)] for start in range(ITEMS)] * 10
EXAMPLES = Examples.from_sessions(CYCLES)
# A large epsilon keeps Adam from magnifying rounding errors.
TRAINING = {"epochs": 2, "batch_size": 64, "precision": "float32", "adam_epsilon": 1e-2}
READS_FROM_DEVICE = ("_local_scalar_dense", "nonzero", "unique", "masked_select", "_coalesce")

Check = Callable[[str, Path], None]  # of a device and a scratch folder


def _recipe(name: str, softmax: str, device: str, **training: Any) -> Recipe:
    """Without dropout, whose random numbers differ between devices."""
    own = [setting.name for setting in fields(model_class(name).Config)]
    return Recipe().but(
        model={"name": name} | {key: 0 for key in own if key.endswith("dropout")},
        loss={"softmax": softmax, "samples": 8},
        training=TRAINING | {"device": device} | training,
    )


def _trainer(recipe: Recipe, *, as_gpu: bool = True) -> Trainer:
    model = build_model(recipe.model, ITEMS)
    assert isinstance(model, SoftmaxModel)
    model.fit(EXAMPLES)
    trainer = Trainer.from_recipe(model, EXAMPLES, recipe)
    if as_gpu:
        trainer.batches = fixed_batches
    return trainer


def gradients_agree_with_the_cpu(name: str, softmax: str, device: str, folder: Path) -> None:
    for precision, tolerance in [("float32", 2e-3), ("bfloat16", 3e-2)]:  # cuDNN's GRU uses TF32
        ours = _trainer(_recipe(name, softmax, device, precision=precision))
        gradients = []
        for trainer in (ours, _trainer(_recipe(name, softmax, "cpu"), as_gpu=False)):
            trainer.take_gradients(*list(trainer.steps(1))[-1])  # a short batch
            parts = [w.grad for w in trainer.model.parameters() if w.grad is not None]
            gradients.append(torch.cat([part.to_dense().flatten() for part in parts]).cpu())
        assert (gradients[0] - gradients[1]).norm() <= tolerance * gradients[1].norm(), precision


def _assert_it_scores_as_on_the_cpu(model: Model, device: str) -> None:
    assert model.device.type == choose_device(device).type
    options: dict[str, Any] = {"allowed": Filter(np.arange(ITEMS) > 2, ITEMS), "new_only": True}
    on_device = scorer_of(model).lists(EXAMPLES, 10, **options)
    on_cpu = scorer_of(model.cpu()).lists(EXAMPLES, 10, **options)
    assert_close(on_device.scores, on_cpu.scores, atol=1e-2, rtol=0)


def it_is_selected_refitted_and_scored(name: str, device: str, folder: Path) -> None:
    recipe = _recipe(name, "sampled", device, precision="auto", refit="continue")
    recipe = recipe.but(loss={"self_supervision": 0.01})
    model, *_ = protocol.select(recipe, ITEMS, EXAMPLES, EXAMPLES, folder / "select")
    data = protocol.same_items(model, ITEMS), EXAMPLES, len(EXAMPLES) // 2
    _assert_it_scores_as_on_the_cpu(
        protocol.refit(model, *data, recipe, 1, folder / "refit"), device
    )


def the_ranker_is_fitted_and_scored(device: str, folder: Path) -> None:
    recipe = _recipe("mtaw_plus", "sampled", device)
    network, _ = protocol.train_from_scratch(recipe, ITEMS, EXAMPLES, folder / "checkpoint")
    model = second_stage.with_ranker(network, EXAMPLES, EXAMPLES)
    assert second_stage.add_ranker(network, {"NDCG@20": 0}, EXAMPLES, EXAMPLES, seed=0).note
    assert evaluate(model, EXAMPLES)["MRR@20"] > 95
    _assert_it_scores_as_on_the_cpu(model.with_first_stage(network, EXAMPLES), device)


def it_learns_a_planted_pattern(name: str, softmax: str, device: str, folder: Path) -> None:
    recipe = _recipe(name, softmax, device, epochs=15, adam_epsilon=1e-8, precision="bfloat16")
    trainer = _trainer(recipe.but(model={"input_dropout": 0.3, "item_dropout": 0.2}))
    trainer.fit(folder / "checkpoint")
    best = recommend(trainer.ema, [cycle[:-1] for cycle in CYCLES], k=1)[:, 0]
    assert np.array_equal(best, [cycle[-1] for cycle in CYCLES])


def it_resumes_on_the_device_and_on_a_cpu(
    name: str, softmax: str, device: str, folder: Path
) -> None:
    validated = []

    def validate(model: SoftmaxModel) -> dict[str, float]:
        validated.append(model)
        if len(validated) == 2:
            raise InterruptedError
        return {}

    unbroken = _trainer(_recipe(name, softmax, device))
    unbroken.fit(folder / "unbroken")
    for second_device, as_gpu in [(device, True), ("cpu", False)]:
        validated.clear()
        with suppress(InterruptedError):
            _trainer(_recipe(name, softmax, device)).fit(folder / f"{as_gpu}", validate)
        resumed = _trainer(_recipe(name, softmax, second_device), as_gpu=as_gpu)
        resumed.fit(folder / f"{as_gpu}", validate)
        assert len(validated) == 3, "it started afresh"
        weights = resumed.ema.state_dict(), unbroken.ema.state_dict()
        assert_close(*weights, atol=2e-3, rtol=0, check_device=False)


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
    name: str, softmax: str, device: str, folder: Path
) -> None:
    recipe = _recipe(name, softmax, device, precision="bfloat16")
    trainer = _trainer(recipe.but(model={"input_dropout": 0.3, "item_dropout": 0.2}))
    if trainer.optimizer.rows:
        trainer.optimizer.rows.has_fixed_shapes = True
    trainer.train_epoch(1)
    steps, recordings, is_cuda = trainer.steps(2), [], trainer.model.device.type == "cuda"
    next(steps)  # sends the epoch to the device
    for _ in range(trainer.steps_per_epoch - 1):
        if is_cuda:
            torch.cuda.set_sync_debug_mode("error")
        try:
            with _Recorder() as recorder:
                trainer.take_gradients(*next(steps))
                trainer.optimizer.step()
        finally:
            if is_cuda:
                torch.cuda.set_sync_debug_mode("default")
        recordings.append(recorder.calls)
    assert all(calls == recordings[0] for calls in recordings)
    reads = {call for call, _ in recordings[0] if any(word in call for word in READS_FROM_DEVICE)}
    assert not reads, reads


def _all_checks() -> dict[str, Check]:
    networks = [name for name in MODELS if issubclass(model_class(name), SoftmaxModel)]
    of_ours = [
        it_learns_a_planted_pattern,
        it_resumes_on_the_device_and_on_a_cpu,
        every_step_has_the_same_shapes_and_reads_nothing_back,
    ]
    checks: list[partial[None]] = [partial(it_is_selected_refitted_and_scored, n) for n in MODELS]
    checks.append(partial(the_ranker_is_fitted_and_scored))
    for softmax in ("exact", "sampled"):
        checks += [partial(gradients_agree_with_the_cpu, name, softmax) for name in networks]
        checks += [partial(c, name, softmax) for c in of_ours for name in ("mtaw", "mtaw_plus")]
    return {" ".join([check.func.__name__, *check.args]): check for check in checks}


CHECKS = _all_checks()
