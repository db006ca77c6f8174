"""Real requests for a benchmark: the test prefixes of the run that made a model folder."""

from pathlib import Path

import pyarrow.parquet as pq


def prefixes_of_run(folder: Path) -> list[list[str]]:
    """`folder` must still be where its run wrote it."""
    *data, _, name, version, _ = folder.resolve().parts
    predictions = Path(*data, "08_reporting", name, version, "test_predictions.parquet")
    rows = pq.read_table(predictions, columns=["prefix"], filters=[("model", "=", "popular")])
    return rows["prefix"].to_pylist()
