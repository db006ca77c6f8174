"""A published split as the event table."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.data.engines.engine import scratch_path
from mtaw.data.reading.pickles import read_sessions
from mtaw.data.table import Table


def read_published_split(training_file: Path, test_file: Path) -> Table:
    """The event table of a split, with each session's `split` and `first_target`."""
    training, test = read_sessions(training_file, test_file)
    items, first_targets = zip(*training, *test, strict=True)
    session = np.repeat(np.arange(len(items)), [len(clicks) for clicks in items])
    rows = np.arange(len(session))
    clicks = {
        "session": session,
        "row": rows,
        "item": pa.array(np.concatenate(items)).cast(pa.string()),
        "time": np.zeros_like(rows),  # there are no times, so file order is used
        "split": np.where(session < len(training), "train", "test"),
        "first_target": np.array(first_targets)[session],
    }
    path = scratch_path(".parquet")
    pq.write_table(pa.table(clicks), path)
    return Table.from_scratch(path)
