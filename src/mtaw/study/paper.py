"""The paper's own figures, for the data that they were measured on."""

import math
from importlib.resources import files
from typing import Any

import yaml

BENCHMARKS = yaml.safe_load((files("mtaw.study") / "paper.yml").read_text("utf-8"))
MODELS_IN_PAPER = tuple(BENCHMARKS[0]["accuracy"])


def published_for(data: dict[str, Any]) -> dict[str, Any]:
    """The paper's figures for this data, or {}. Its counts differ from its files' by up to 5."""
    counts = ("train_examples", "test_examples", "items")
    for benchmark in BENCHMARKS:
        if all(math.isclose(data[key], benchmark["data"][key], abs_tol=5) for key in counts):
            return benchmark
    return {}
