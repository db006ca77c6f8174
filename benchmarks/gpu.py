"""The GPU's tests and its epoch times. It needs torch, NumPy, safetensors, tqdm and PyYAML only.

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

SOFTMAXES = ("exact", "sampled")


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
    workload = published(arguments.env, arguments.folder)
    for softmax in SOFTMAXES:
        time_epochs(workload, softmax, arguments.device, arguments.epochs)
    sys.exit(f"{failures} checks failed." if failures else None)


def run_checks(device: str) -> int:
    failures = 0
    for check in CHECKS:
        for softmax in SOFTMAXES:
            try:
                with TemporaryDirectory() as folder:
                    check(device, softmax, Path(folder))
                print(f"passed: {check.__name__}, {softmax}")
            except Exception:  # one failure must not hide the others
                failures += 1
                print(f"FAILED: {check.__name__}, {softmax}\n{traceback.format_exc()}")
    return failures


def time_epochs(workload: Workload, softmax: str, device: str, epochs: int) -> None:
    trainer = workload.trainer(softmax, device)
    print(f"Training {trainer.describe()}")
    for number in range(1, epochs + 1):
        start = time.perf_counter()
        loss = trainer.train_epoch(number)  # reading the loss waits for the device
        print(f"  epoch {number}: {time.perf_counter() - start:.2f} s, loss {loss:.3f}")
    _, latest = workload.without_validation()
    start = time.perf_counter()
    evaluate(trainer.average, latest)
    print(f"  ranking {len(latest):,} examples: {time.perf_counter() - start:.2f} s")
    if device == "cuda":
        print(f"  peak memory: {torch.cuda.max_memory_allocated() / 1e9:.2f} GB")
        torch.cuda.reset_peak_memory_stats()


if __name__ == "__main__":
    main()
