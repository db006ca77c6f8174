from dataclasses import replace

import numpy as np
import pytest

from mtaw.data.examples import Examples
from mtaw.models.registry import build_model
from mtaw.training.batching import epoch_order, fixed_batches, grouped_batches, plan_epoch
from mtaw.training.distributed import World
from tests.helpers import (
    log_rows,
    pairs,
    random_sessions,
    write_log,
)


def batches_of(batches, examples, size, window, positions="from_last", seed=0):
    model = build_model({"name": "mtaw", "window": window, "positions": positions}, 99)
    model.event_columns = ("time",)
    order = epoch_order(len(examples), 1, np.random.default_rng(seed))
    return batches(model, examples, *plan_epoch(order, size, World()))


@pytest.mark.parametrize("batches", [grouped_batches, fixed_batches])
@pytest.mark.parametrize("positions", ["from_last", "none"])
@pytest.mark.parametrize(("seed", "window"), [(0, 1), (1, 5), (2, 100)])
def test_each_example_is_batched_once_with_its_latest_clicks(batches, positions, seed, window):
    examples = Examples.from_sessions(random_sessions(seed, 50, items=99, longest=60))
    examples, seen = replace(examples, columns={"time": examples.clicks + 1000}), []
    for groups, targets, weights in batches_of(batches, examples, 300, window, positions, seed):
        assert all((group.columns["time"] == group.items + 1000).all() for group in groups)
        rows = [
            row[:length].tolist()
            for group in groups
            for row, length in zip(group.by_prefix(group.items), group.lengths, strict=True)
        ]
        seen += [(r, int(t)) for r, t, weight in zip(rows, targets, weights, strict=True) if weight]
    assert sorted(seen) == sorted((prefix[-window:], t) for prefix, t in pairs(examples))


def test_a_few_long_prefixes_do_not_pad_the_whole_batch():
    examples = Examples.from_sessions([*random_sessions(0, 300, items=9, longest=4), [1] * 101])
    (batch,) = batches_of(grouped_batches, examples, 1024, 100)
    assert sum(group.items.numel() for group in batch.groups) < 1.3 * examples.lengths.sum()


def test_a_causal_model_reads_each_session_once():
    examples = Examples.from_sessions([list(range(30))] * 9)
    (batch,) = batches_of(grouped_batches, examples, 1024, 100, "none")
    assert [group.items.shape for group in batch.groups] == [(9, 29)]


def test_recency_moves_newer_examples_later_but_still_shuffles():
    correlations = [
        np.corrcoef(np.arange(5000), epoch_order(5000, recency, np.random.default_rng(0)))[0, 1]
        for recency in (0, 1)
    ]
    assert correlations == pytest.approx([0, 0.7], abs=0.05)


def test_a_long_session_is_stored_with_a_row_a_click_and_loses_no_example(project, tmp_path):
    log = write_log(tmp_path / "log.csv", log_rows(["ab" * 2500] + ["ab"] * 400, 10_000))
    catalog = project.run(f"data.path:{log}", pipeline_names=["augmentation"])
    train = catalog.load("train_examples").where("session = 0")
    assert len(train) == 5000
    assert Examples.from_tables(train).lengths.tolist() == list(range(1, 5000))
