import os
import pickle

import pytest

from mtaw.data.config import DataConfig
from mtaw.data.examples import Examples
from mtaw.data.reading.published import read_published_split
from mtaw.data.reading.source import fetch_source
from mtaw.errors import UserError
from tests.helpers import (
    examples_of,
    pairs,
    prefixes_and_targets,
    random_sessions,
    write_split,
)


def read_split(folder):
    files = fetch_source(DataConfig(path=str(folder)), folder).files
    return examples_of(read_published_split(*(folder / file for file in files)))


def as_text(prefixes, targets):
    return sorted(([*map(str, p)], str(t)) for p, t in zip(prefixes, targets, strict=True))


@pytest.mark.parametrize("shortest", [1, 2])
@pytest.mark.parametrize("training_file", ["train", "all_train_seq"])
def test_either_training_file_gives_the_published_examples(tmp_path, training_file, shortest):
    sessions = [s for s in random_sessions(0, 60, items=3, longest=5) if len(s) > shortest]
    train, test = (prefixes_and_targets(part, shortest) for part in (sessions[:-9], sessions[-9:]))
    content = train if training_file == "train" else sessions[:-9]
    training, testing, _ = read_split(write_split(tmp_path, test=test, **{training_file: content}))
    assert sorted(training) == as_text(*train)
    assert sorted(testing) == as_text(*test)


def test_a_test_file_with_only_some_prefixes_gains_none(tmp_path):
    test = ([[1, 2, 3], [1], [1], [2, 1]], [1, 2, 2, 3])
    _, testing, _ = read_split(write_split(tmp_path, all_train_seq=[[1, 2], [2, 3]], test=test))
    assert sorted(testing) == as_text(*test)


def test_a_pickle_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write_split(tmp_path, all_train_seq=[[1, 2]], test=MakesAFolder())
    with pytest.raises(UserError, match="could run code"):
        read_split(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"1,2,3\n",
        pickle.dumps(([[1]], [2]))[:-3],
        *map(pickle.dumps, [([[1], [2]], [3]), ([[]], [1]), ([["a"]], ["b"]), ([], []), {}]),
    ],
)
def test_a_damaged_file_is_named(tmp_path, content):
    write_split(tmp_path, all_train_seq=[[1, 2]])
    (tmp_path / "test.txt").write_bytes(content)
    with pytest.raises(UserError, match=r"test\.txt"):
        read_split(tmp_path)


@pytest.mark.parametrize("source", ["train-item-views.csv", "."])
def test_the_diginetica_sample_gives_exactly_its_published_examples(project, shared_data, source):
    folder = shared_data / "golden" / "diginetica_sample"
    catalog = project.run(
        f"data.path:{folder / source}", env="diginetica", pipeline_names=["augmentation"]
    )
    assert len(catalog.load("vocabulary")) == 309
    for file, splits, count in [("train", ["train", "validation"], 1205), ("test", ["test"], 99)]:
        examples = Examples.from_tables(*(catalog.load(f"{split}_examples") for split in splits))
        ours = pairs(examples, lambda index: int(index) + 1)  # the pickles count from 1
        published = pickle.loads((folder / f"{file}.txt").read_bytes())
        assert len(ours) == count
        assert sorted(ours) == sorted(zip(*published, strict=True))


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("tmall", [351_268, 25_898, 40_727]),
        ("retailrocket", [433_648, 15_132, 36_968]),
        ("diginetica", [719_470, 60_858, 43_097]),
    ],
)
def test_the_benchmarks_have_their_published_sizes(project, shared_data, name, counts):
    path = shared_data / "benchmarks" / name
    catalog = project.run(f"data.path:{path}", env=name, to_outputs=["data_summary"])
    summary = catalog.load("data_summary")
    assert [summary[key] for key in ("train_examples", "test_examples", "items")] == counts
