import numpy as np
import pytest

from mtaw.data.examples import Examples
from mtaw.training.batching import batches, epoch_order
from tests.helpers import CPU, log_rows, pairs, random_sessions, write_log


@pytest.mark.parametrize(("seed", "window"), [(0, 1), (1, 5), (2, 100)])
def test_each_example_is_batched_once_with_the_latest_clicks_of_its_prefix(seed, window):
    examples = Examples.from_sessions(random_sessions(seed, 50, items=99, longest=60))
    order = epoch_order(len(examples), 1, np.random.default_rng(seed))
    seen = []
    for batch in batches(examples, order, 300, window, CPU):
        rows = [
            row[:n].tolist() for group in batch.groups for row, n in zip(*group[:2], strict=True)
        ]
        seen += zip(batch.examples.tolist(), rows, batch.targets.tolist(), strict=True)
    expected = [(i, prefix[-window:], t) for i, (prefix, t) in enumerate(pairs(examples))]
    assert sorted(seen) == expected


def test_a_few_long_prefixes_do_not_pad_the_whole_batch():
    examples = Examples.from_sessions([*random_sessions(0, 300, items=9, longest=4), [1] * 101])
    (batch,) = batches(examples, np.arange(len(examples)), 1024, 100, CPU)
    assert sum(group.items.numel() for group in batch.groups) < 1.3 * examples.lengths.sum()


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
