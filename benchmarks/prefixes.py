"""Requests for a benchmark."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq


def prefixes_of_run(folder: Path) -> list[list[str]]:
    """The test prefixes of the run that made the folder, which must still be in its place."""
    *data, _, name, version, _ = folder.resolve().parts
    predictions = Path(*data, "08_reporting", name, version, "test_predictions.parquet")
    rows = pq.read_table(predictions, columns=["prefix"], filters=[("model", "=", "popular")])
    return rows["prefix"].to_pylist()


def drawn_sessions(folder: Path, count: int, clicks: int = 6) -> list[list[str]]:
    """Of the model's items, each as often as it was clicked."""
    items = json.loads((folder / "items.json").read_bytes())
    shares = np.array(items["clicks"]) / sum(items["clicks"])
    return np.random.default_rng(0).choice(items["ids"], (count, clicks), p=shares).tolist()
