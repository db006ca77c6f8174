"""Two real processes on loopback."""

import os
import socket
import subprocess
import sys

import pytest
import torch
import torch.multiprocessing
from safetensors.torch import load_file

from mtaw.data.examples import Examples
from mtaw.models.mtaw import MTAW
from mtaw.training.distributed import RankFailed, joined_world
from mtaw.training.trainer import Trainer, follow
from tests.helpers import (
    NO_DROPOUT,
    TINY,
    gradients_of,
    random_sessions,
    recipe_for,
    trainer_for,
)

ALL = Examples.from_sessions(random_sessions(0, 30, items=50))
EXAMPLES = ALL.thinned(2 * 33 + 1)  # an odd batch, and a last one that leaves a rank nothing
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


def all_gradients():
    results = []
    for name, softmax in [
        ("mtaw", "exact"),
        *((n, "sampled") for n in ("mtaw_plus", "fpmc", "sr_gnn")),
    ]:
        dropout = {key: 0 for key in NO_DROPOUT if "mtaw" in name or key == "input_dropout"}
        loss, training = (
            {"softmax": softmax, "samples": 10},
            {"batch_size": 33, "precision": "float32"},
        )
        recipe = recipe_for(name, loss, training, dimension=8, **dropout)
        results += [gradients_of(trainer_for(recipe, EXAMPLES, 50), step) for step in (0, 2)]
    return results


def as_a_rank(rank, folder):
    os.environ.update(LOOPBACK, RANK=str(rank), WORLD_SIZE="2")
    with joined_world(f"file://{folder}/meeting"):
        torch.save(all_gradients(), folder / str(rank))


def test_two_processes_get_the_gradients_of_one_with_the_joined_batch(tmp_path):
    torch.multiprocessing.spawn(as_a_rank, (tmp_path,), nprocs=2)
    for rank in "01":
        torch.testing.assert_close(
            torch.load(tmp_path / rank), all_gradients(), atol=1e-5, rtol=1e-4
        )


def with_failing_trainings(rank, folder):
    """Each but the last fails: in a step on either rank, in setting up, and in validation."""
    os.environ.update(LOOPBACK, RANK=str(rank), WORLD_SIZE="2")
    embed, load_state, outcomes = MTAW.embed, Trainer.load_state, []

    def fail(*_):
        raise MemoryError("no room")

    MTAW.embed = lambda model, x: (fail if model.window == 1 + rank else embed)(model, x)
    Trainer.load_state = lambda it, x: (fail if it.model.window == 3 else load_state)(it, x)
    with joined_world(f"file://{folder}/meeting") as world:
        if rank:
            return follow(world)
        for window in range(1, 6):
            trainer = trainer_for(recipe_for(training={"epochs": 2}, window=window), EXAMPLES, 50)
            try:
                history = trainer.fit(folder / f"{window}.saved", fail if window == 4 else None)
                outcomes.append(len(history.epochs))
            except (MemoryError, RankFailed) as error:
                outcomes.append(str(error))
        world.broadcast(None)
    torch.save(outcomes, folder / "outcomes")


def test_a_failed_training_stalls_no_rank_and_the_next_one_runs(tmp_path):
    torch.multiprocessing.spawn(with_failing_trainings, (tmp_path,), nprocs=2)
    of_rank_1 = "Rank 1 failed: no room"
    assert torch.load(tmp_path / "outcomes") == ["no room", of_rank_1, of_rank_1, "no room", 2]


@pytest.mark.parametrize("softmax", ["exact", "sampled"])
def test_under_torchrun_one_rank_writes_the_model_that_one_process_trains(project, softmax):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    settings = [
        TINY,
        *(f"model.{name}:0" for name in [*NO_DROPOUT, "id_dropout"]),
        "training.adam_epsilon:0.001",
    ]
    settings += [
        f"training.precision:float32,training.device:cpu,loss.softmax:{softmax},loss.samples:16"
    ]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    result = subprocess.run(
        [*torchrun, "-m", "kedro", "run", "--params", ",".join(settings)],
        cwd=project.folder,
        env=os.environ | LOOPBACK,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert "in 2 processes" in result.stderr
    assert result.stdout.count("Report: ") == len(project.versions()) == 1
    together = load_file(project.catalog()["model"].filepath)
    alone = load_file(project.run(*settings)["model"].filepath)
    # Rank 0 alone fits the ranker. It samples candidates by their order, which a rounding error in
    # the network can change. So its inputs are compared, and not its layers.
    assert together.keys() == alone.keys()
    for name in alone:
        if not name.startswith(("ranker.hidden", "ranker.correction")):
            torch.testing.assert_close(together[name], alone[name], atol=1e-3, rtol=0, msg=name)
