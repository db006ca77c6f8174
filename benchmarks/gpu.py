"""The GPU's tests and its epoch times.

It needs only torch, NumPy, SciPy, Numba, safetensors, tqdm and PyYAML.

PYTHONPATH=src python -m benchmarks.gpu FOLDER [--env tmall]

FOLDER holds the published split's all_train_seq.txt and test.txt.
"""

import argparse
import sys
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.gpu_checks import CHECKS
from benchmarks.workloads import Workload, published
from mtaw.evaluation.ranking import evaluate

TIMED = (("mtaw", "sampled"), ("mtaw", "exact"), ("mtaw_plus", "sampled"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--env", default="tmall")
    parser.add_argument("--device", default="cuda", help="cpu rehearses this command")
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU.")
    name = torch.cuda.get_device_name() if arguments.device == "cuda" else "CPU"
    print(f"{name}, torch {torch.__version__}")

    failures = run_checks(arguments.device)
    for model, softmax in TIMED:
        workload = published(arguments.env, arguments.folder, model)
        time_epochs(workload, softmax, arguments.device, arguments.epochs)
    sys.exit(f"{failures} checks failed." if failures else None)


def run_checks(device: str) -> int:
    failures = 0
    for name, check in CHECKS.items():
        try:
            with TemporaryDirectory() as folder:
                check(device, Path(folder))
            print(f"passed: {name}")
        except Exception:  # one failure must not hide the others
            failures += 1
            print(f"FAILED: {name}\n{traceback.format_exc()}")
    return failures


def time_epochs(workload: Workload, softmax: str, device: str, epochs: int) -> None:
    trainer = workload.trainer(softmax, device)
    print(f"Training {workload.recipe.name} {trainer.describe()}")
    for number in range(1, epochs + 1):
        start = time.perf_counter()
        loss = trainer.train_epoch(number)  # reading the loss waits for the device
        print(f"  epoch {number}: {time.perf_counter() - start:.2f} s, loss {loss:.3f}")
    _, latest = workload.without_validation()
    start = time.perf_counter()
    evaluate(trainer.ema, latest)
    print(f"  ranking {len(latest):,} examples: {time.perf_counter() - start:.2f} s")
    if device == "cuda":
        print(f"  peak memory: {torch.cuda.max_memory_allocated() / 1e9:.2f} GB")
        torch.cuda.reset_peak_memory_stats()


if __name__ == "__main__":
    main()
