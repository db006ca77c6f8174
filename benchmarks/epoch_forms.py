"""One form of `benchmarks.epoch`, which prints its result as JSON."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.plain_mtaw import BATCH_SIZE, PlainMTAW, train_plainly
from benchmarks.workloads import Workload, published
from mtaw.evaluation.ranking import evaluate
from mtaw.models.mtaw import MTAW
from mtaw.training.hardware import large_buffer

PLAIN_STEPS = 200
FLOOR_STEPS = 20


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_training(
    workload: Workload, softmax: str, score: float, **settings: str
) -> dict[str, Any]:
    """It trains as when choosing epochs, and scales its median epoch up to all the examples."""
    older, latest = workload.without_validation()
    trainer = older.trainer(softmax, **settings)
    epochs: list[float] = []
    reached = None
    for number in range(1, workload.recipe.training.epochs + 1):
        epochs.append(seconds_of(partial(trainer.train_epoch, number)))
        start = time.perf_counter()
        metrics = evaluate(trainer.ema, latest)
        evaluation = time.perf_counter() - start
        if reached is None and metrics["NDCG@20"] >= score:
            reached = f"after {sum(epochs):.0f} s"
    return {
        "epoch": np.median(epochs) * len(workload.examples) / len(older.examples),
        "trained": trainer.describe(),
        "evaluation": f"{evaluation:.1f} s for {len(latest):,} examples",
        f"validation NDCG@20 of {score}": reached or "not reached",
        "validation at the end": f"P@20 {metrics['P@20']:.2f}, MRR@20 {metrics['MRR@20']:.2f}",
    }


def time_floor(workload: Workload) -> dict[str, Any]:
    """The quickest of several steps' float32 products, with nothing between them."""
    count, size = workload.item_count, workload.trainer().batch_size
    items, sessions = (torch.randn(rows, config_of(workload).dimension) for rows in (count, size))
    logits = large_buffer(count * size, torch.float32, items.device).view(count, size)

    def products() -> object:
        return torch.mm(items, sessions.T, out=logits), items.T @ logits, logits @ sessions

    step = min(seconds_of(products) for _ in range(FLOOR_STEPS))
    return {"epoch": step * len(workload.examples) / size}


def config_of(workload: Workload) -> MTAW.Config:
    return MTAW.Config(**workload.recipe.model)


def time_plain(workload: Workload) -> dict[str, Any]:
    model, examples = PlainMTAW(config_of(workload), workload.item_count), workload.examples
    timed = np.random.default_rng(0).permutation(len(examples))[: PLAIN_STEPS * BATCH_SIZE]
    train_plainly(model, examples, timed[: 5 * BATCH_SIZE], workload.recipe.loss.gamma)  # warm-up
    seconds = seconds_of(lambda: train_plainly(model, examples, timed, workload.recipe.loss.gamma))
    return {"epoch": seconds * len(examples) / len(timed), "extrapolated from steps": PLAIN_STEPS}


def export(workload: Workload, folder: Path) -> dict[str, Any]:
    """The sessions as a RecBole file, for the peers."""
    clicks, ends, lengths, *_ = workload.examples.as_arrays().values()
    places = np.arange(len(clicks))
    rows = np.c_[np.searchsorted(np.unique(ends - lengths), places, "right"), clicks, places]
    folder.mkdir()
    header = "user_id:token\titem_id:token\ttimestamp:float"
    np.savetxt(folder / f"{folder.name}.inter", rows, "%d", "\t", header=header, comments="")
    return {"dimension": config_of(workload).dimension, "window": config_of(workload).window}


def main(form: str, environment: str, folder: str, score: str, destination: str = "") -> None:
    workload = published(environment, Path(folder))
    undropped = replace(workload, recipe=workload.recipe.but(model={"item_dropout": 0}))
    forms = {
        "exact": lambda: time_training(workload, "exact", float(score)),
        "sampled": lambda: time_training(workload, "sampled", float(score)),
        "exact_float32": lambda: time_training(
            workload, "exact", float(score), precision="float32"
        ),
        "floor": lambda: time_floor(workload),
        "plain": lambda: time_plain(workload),
        "plain_undropped": lambda: time_plain(undropped),
        "export": lambda: export(workload, Path(destination)),
    }
    print(json.dumps(forms[form]()))


if __name__ == "__main__":
    main(*sys.argv[1:])
