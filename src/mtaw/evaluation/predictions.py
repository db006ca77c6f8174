"""The table of predictions, in the log's own item ids."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.data.engines.engine import scratch_path
from mtaw.data.examples import Examples
from mtaw.data.table import Table

PREFIX_CLICKS_PER_BATCH = 5_000_000
MAX_PREFIX_CLICKS = 1000  # no model reads more, and a bot's full prefixes would fill the disk


def predictions_table(
    top_items: dict[str, np.ndarray], examples: Examples, item_ids: list[str]
) -> Table:
    """A row for each model and example, with `model`, `prefix`, `target` and `items`."""
    ids = pa.array(item_ids, pa.large_string())
    text_list = pa.large_list(pa.large_string())
    schema = pa.schema(
        {"model": pa.string(), "prefix": text_list, "target": ids.type, "items": text_list}
    )
    examples = replace(examples, lengths=np.minimum(examples.lengths, MAX_PREFIX_CLICKS))

    def id_lists(item_indices: np.ndarray, lengths: np.ndarray) -> pa.Array:
        return pa.LargeListArray.from_arrays(np.r_[0, lengths.cumsum()], ids.take(item_indices))

    def rows(model: str, chosen: np.ndarray) -> pa.RecordBatch:
        top = top_items[model][chosen]
        prefixes = np.concatenate([examples.prefix(example) for example in chosen])
        columns = [
            pa.repeat(model, len(chosen)),
            id_lists(prefixes, examples.lengths[chosen]),
            ids.take(examples.targets[chosen]),
            id_lists(top[top >= 0], (top >= 0).sum(axis=1)),
        ]
        return pa.record_batch(columns, schema)

    # Written out, prefixes grow with the square of a session's length, so they are streamed.
    batch_numbers = examples.lengths.cumsum() // PREFIX_CLICKS_PER_BATCH
    parts = np.split(np.arange(len(examples)), np.flatnonzero(np.diff(batch_numbers)) + 1)
    path = scratch_path(".parquet")
    with pq.ParquetWriter(path, schema, store_schema=False) as writer:
        for model in top_items:
            for chosen in parts:
                writer.write_batch(rows(model, chosen))
    return Table.from_scratch(path)
