"""Seeded use of torch's random number generator, which all threads share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# Under Kedro's ThreadRunner, two nodes would otherwise draw from each other's sequence.
_lock = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The block has the CPU's generator to itself, and leaves it as it was."""
    with _lock, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
