"""Time a training epoch on the fast path and in the plain form, in one run, on the CPU.

python -m benchmarks.epoch --env tmall [--data FOLDER] [--plain-steps N]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project

from benchmarks.plain_mtaw import BATCH_SIZE, PlainMTAW, train_plainly
from mtaw.data.examples import Examples
from mtaw.models import build_model
from mtaw.models.base import SoftmaxModel
from mtaw.training.trainer import Trainer

PROJECT = Path(__file__).parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="tmall")
    parser.add_argument("--data", help="a local copy of the split, in place of the download")
    parser.add_argument(
        "--plain-steps", type=int, help="time only this many plain steps, and extrapolate"
    )
    arguments = parser.parse_args()

    bootstrap_project(PROJECT)
    overrides = {"run": {"name": "benchmark"}, "data": {"path": arguments.data}}
    with KedroSession.create(PROJECT, env=arguments.env, runtime_params=overrides) as session:
        assert isinstance(session, KedroSession)
        made = session.run(pipeline_names=["augmentation"])
        parameters = session.load_context().params
    examples = Examples.from_tables(
        made["train_examples"].load(), made["validation_examples"].load()
    )
    item_count = int(examples.clicks.max()) + 1
    config, loss = parameters["model"], parameters["loss"]

    # The plain form goes first, because the trainer retunes the process's memory allocator.
    # Dropout on the item table is our choice, not the paper's, so it is also timed without.
    plain = {
        label: time_plain_epoch(
            PlainMTAW(plain_config, item_count), examples, loss.gamma, arguments.plain_steps
        )
        for label, plain_config in [
            ("the same model", config),
            ("without item dropout", replace(config, item_dropout=0)),
        ]
    }
    model = build_model(config, item_count)
    assert isinstance(model, SoftmaxModel)
    trainer = Trainer(model, examples, loss, replace(parameters["training"], device="cpu"))
    start = time.perf_counter()
    trainer.train_epoch(1)
    fast = time.perf_counter() - start

    print(f"{len(examples):,} examples, {item_count:,} items, {torch.get_num_threads()} threads")
    print(f"fast path ({trainer.precision}): {fast:.1f} s")
    for label, seconds in plain.items():
        print(f"plain form, {label}: {seconds:.1f} s, {seconds / fast:.1f} times as long")


def time_plain_epoch(
    model: PlainMTAW, examples: Examples, gamma: float, steps: int | None
) -> float:
    order = np.random.default_rng(0).permutation(len(examples))
    timed = order[: steps * BATCH_SIZE] if steps else order
    train_plainly(model, examples, order[: 5 * BATCH_SIZE], gamma)  # warm-up
    start = time.perf_counter()
    train_plainly(model, examples, timed, gamma)
    return (time.perf_counter() - start) * len(order) / len(timed)


if __name__ == "__main__":
    main()
