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
from mtaw.models import build_model
from mtaw.models.config import ModelConfig
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.distributed import joined_team
from mtaw.training.trainer import Trainer
from tests.helpers import TINY, gradients_of, random_sessions

ALL = Examples.from_sessions(random_sessions(0, 30, items=50))
EXAMPLES = ALL.thinned(2 * 33 + 1)  # an odd batch, and a last one that leaves a rank nothing
NO_DROPOUT = {"input_dropout": 0, "interest_dropout": 0, "item_dropout": 0}
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


def all_gradients():
    results = []
    for softmax in ("exact", "sampled"):
        model = build_model(ModelConfig(dimension=8, **NO_DROPOUT), 50)
        config = TrainingConfig(batch_size=33, device="cpu", precision="float32")
        trainer = Trainer(model, EXAMPLES, LossConfig(softmax=softmax, samples=10), config)
        results += [gradients_of(trainer, step) for step in (0, 2)]
    return results


def as_a_rank(rank, folder):
    os.environ.update(LOOPBACK, RANK=str(rank), WORLD_SIZE="2")
    with joined_team(f"file://{folder}/meeting"):
        torch.save(all_gradients(), folder / str(rank))


def test_two_processes_get_the_gradients_of_one_with_the_joined_batch(tmp_path):
    torch.multiprocessing.spawn(as_a_rank, (tmp_path,), nprocs=2)
    for rank in "01":
        torch.testing.assert_close(
            torch.load(tmp_path / rank), all_gradients(), atol=1e-5, rtol=1e-4
        )


@pytest.mark.parametrize("softmax", ["exact", "sampled"])
def test_under_torchrun_one_rank_writes_the_model_that_one_process_trains(project, softmax):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    settings = [TINY, *(f"model.{name}:0" for name in NO_DROPOUT), "training.adam_epsilon:0.001"]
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
    torch.testing.assert_close(together, alone, atol=1e-3, rtol=0)
