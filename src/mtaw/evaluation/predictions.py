"""The table of predictions, in the log's own item ids, and the metrics that follow from it."""

import numpy as np
import pyarrow as pa

from mtaw.data.engine import Table, literal, materialize, query
from mtaw.data.examples import Examples
from mtaw.evaluation.metrics import ranking_metrics

PREFIX_CLICKS_PER_BATCH = 5_000_000


def predictions_table(
    top_items: dict[str, np.ndarray], examples: Examples, item_ids: list[str]
) -> Table:
    """A row for each model and example, with `model`, `prefix`, `target` and `items`."""
    ids = pa.array(item_ids, pa.large_string())
    text_list = pa.large_list(pa.large_string())
    schema = pa.schema(
        {"model": pa.string(), "prefix": text_list, "target": ids.type, "items": text_list}
    )

    def id_lists(item_indices: np.ndarray, lengths: np.ndarray) -> pa.Array:
        return pa.LargeListArray.from_arrays(np.r_[0, lengths.cumsum()], ids.take(item_indices))

    def rows(model: str, chosen: np.ndarray) -> pa.RecordBatch:
        top = top_items[model][chosen]
        prefixes = np.concatenate([examples.prefix(example) for example in chosen])
        columns = [
            pa.repeat(model, len(chosen)),
            id_lists(prefixes, examples.lengths[chosen]),
            ids.take(examples.targets[chosen]),
            id_lists(top.ravel(), np.full(len(top), top.shape[1])),
        ]
        return pa.record_batch(columns, schema)

    # Written out, prefixes grow with the square of a session's length, so they are streamed.
    batch_numbers = examples.lengths.cumsum() // PREFIX_CLICKS_PER_BATCH
    parts = np.split(np.arange(len(examples)), np.flatnonzero(np.diff(batch_numbers)) + 1)
    batches = (rows(model, chosen) for model in top_items for chosen in parts)
    return materialize(pa.RecordBatchReader.from_batches(schema, batches))


def metrics_by_model(predictions: Table, item_count: int) -> dict[str, dict[str, float]]:
    """Computed from the table that users get, so the two cannot disagree."""
    models = dict.fromkeys(predictions.select("model").fetchnumpy()["model"])
    metrics = {}
    for model in models:
        rows = query(
            f"SELECT target, items FROM predictions WHERE model = {literal(model)}",
            predictions=predictions,
        ).to_arrow_table()
        targets, items = rows["target"].combine_chunks(), rows["items"].combine_chunks().flatten()
        codes = pa.concat_arrays([targets, items]).dictionary_encode().indices.to_numpy()
        top_items = codes[len(targets) :].reshape(len(targets), -1)
        metrics[model] = ranking_metrics(top_items, codes[: len(targets)], item_count)
    return metrics
