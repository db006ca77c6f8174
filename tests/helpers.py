import json
import pickle
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from kedro.framework.project import configure_project
from kedro.framework.session import KedroSession

from mtaw.data.augmentation import augment_prefixes
from mtaw.data.config import DataConfig, PrefixesConfig, SessionsConfig
from mtaw.data.examples import Examples
from mtaw.data.log import read_log
from mtaw.data.sessions import extract_sessions
from mtaw.data.split import filter_and_split
from mtaw.data.vocabulary import build_vocabulary, item_ids
from mtaw.overrides import parse_overrides
from mtaw.training.batching import batches

CHECKOUT = Path(__file__).parents[1]
KEDRO = [sys.executable, "-m", "kedro"]
CPU = torch.device("cpu")
START = 1_700_000_000
TINY = (
    "data.simulation.sessions:300,data.simulation.items:40,"
    "model.dimension:16,training.epochs:2,training.batch_size:128"
)


class Project:
    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments):
        return subprocess.run(
            [*KEDRO, *arguments], cwd=self.folder, capture_output=True, text=True, timeout=600
        )

    @contextmanager
    def session(self, *overrides, env=None):
        configure_project("mtaw")
        parameters = parse_overrides(overrides)
        with KedroSession.create(self.folder, env=env, runtime_params=parameters) as session:
            yield session

    def run(self, *overrides, env=None, **options):
        """Run in this process, and return the catalog as a later reader sees it."""
        with self.session(*overrides, env=env) as session:
            session.run(**options)
        return self.catalog(*overrides, env=env)

    def catalog(self, *overrides, env=None):
        with self.session(*overrides, env=env) as session:
            return session.load_context().catalog

    def versions(self, name="default"):
        return sorted((self.folder / "data" / "08_reporting" / name).iterdir())

    def metrics(self, name="default"):
        return json.loads((self.versions(name)[-1] / "metrics.json").read_text())


def write_log(path, rows, header="session_id,item_id,timestamp"):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def log_rows(sessions, seconds_apart=1000):
    """Rows for sessions (strings or lists of items) that follow one another."""
    return [
        (f"s{number}", item, START + number * seconds_apart + position)
        for number, items in enumerate(sessions)
        for position, item in enumerate(items)
    ]


def write_split(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.txt").write_bytes(pickle.dumps(content))
    return folder


def session_lists(table, split=None):
    sessions = {}
    rows = table.filter(f"split = '{split}'") if split else table
    for session, item in rows.order("session, position").select("session, item").fetchall():
        sessions.setdefault(session, []).append(item)
    return list(sessions.values())


def sessions_of(path, **settings):
    events, _ = read_log(path, DataConfig())
    return extract_sessions(events, SessionsConfig(**settings))[0]


def split_of(path, **settings):
    return filter_and_split(sessions_of(path, **settings), SessionsConfig(**settings))


def pairs(examples, name=int):
    return [
        ([name(item) for item in examples.prefix(i)], name(target))
        for i, target in enumerate(examples.targets)
    ]


def examples_of(events, **settings):
    """Training (with validation) and test examples in the log's ids, and the catalogue."""
    config = SessionsConfig(**settings)
    split, _ = filter_and_split(extract_sessions(events, config)[0], config)
    vocabulary = build_vocabulary(split)
    train, validation, test = augment_prefixes(split, vocabulary, PrefixesConfig())
    ids = item_ids(vocabulary)
    training = Examples.from_tables(train, validation)
    return pairs(training, ids.__getitem__), pairs(Examples.from_tables(test), ids.__getitem__), ids


def prefixes_and_targets(sessions, shortest=1):
    """Examples as the published files order them: each session's longest prefix first."""
    rows = [(s[:end], s[end]) for s in sessions for end in range(len(s) - 1, shortest - 1, -1)]
    return [prefix for prefix, _ in rows], [target for _, target in rows]


def random_sessions(seed, count, items, longest=12):
    random = np.random.default_rng(seed)
    lengths = random.integers(2, longest + 1, count)
    return [random.integers(items, size=length).tolist() for length in lengths]


def one_batch(examples, window):
    return next(batches(examples, np.arange(len(examples)), len(examples), window, CPU))
