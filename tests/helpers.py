import json
import pickle
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from kedro.config import OmegaConfigLoader
from kedro.framework.project import configure_project
from kedro.framework.session import KedroSession
from kedro_viz.api.rest.responses.nodes import get_node_metadata_response
from kedro_viz.data_access import data_access_manager
from kedro_viz.server import load_and_populate_data
from playwright.sync_api import sync_playwright

from mtaw.data.config import DataConfig, PrefixesConfig, SessionsConfig
from mtaw.data.examples import Examples
from mtaw.data.preparation.augmentation import augment_prefixes
from mtaw.data.preparation.sessions import extract_sessions, order_of
from mtaw.data.preparation.split import filter_and_split
from mtaw.data.reading.log import read_log
from mtaw.data.vocabulary import item_ids
from mtaw.evaluation.protocol import train_from_scratch
from mtaw.inference.stages import scorer_of
from mtaw.models.prefixes import Prefixes
from mtaw.models.registry import MODELS, build_model
from mtaw.pipeline_registry import register_pipelines
from mtaw.project.model_settings import with_model_settings
from mtaw.project.overrides import parse_overrides
from mtaw.project.parameters import parse_parameters
from mtaw.training.config import Recipe
from mtaw.training.trainer import Trainer

CHECKOUT = Path(__file__).parents[1]
# A tiny mtaw_plus, trained on generated sessions. Every later release must open it as it is.
STORED_FOLDER = CHECKOUT / "tests" / "stored" / "format_1"
KEDRO = [sys.executable, "-m", "kedro"]
CPU = torch.device("cpu")
START = 1_700_000_000
TINY_LOG = "data.simulation.sessions:300,data.simulation.items:40"
TINY = f"{TINY_LOG},model.dimension:16,training.epochs:2,training.batch_size:128"
NO_DROPOUT = {"input_dropout": 0, "interest_dropout": 0, "item_dropout": 0}

CLEAN = "session_id,item_id,timestamp\na,007,1700000003\na,Café,1700000001\nb,NA,1700000002\n"
CLEAN_EVENTS = [
    ("a", "007", datetime(2023, 11, 14, 22, 13, 23)),
    ("a", "Café", datetime(2023, 11, 14, 22, 13, 21)),
    ("b", "NA", datetime(2023, 11, 14, 22, 13, 22)),
]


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
        in_full = {n.name.split(".")[1]: n.name for n in register_pipelines()["__default__"].nodes}
        for key in options.keys() & {"node_names", "from_nodes", "to_nodes"}:
            options[key] = [in_full.get(name, name) for name in options[key]]
        with self.session(*overrides, env=env) as session:
            session.run(**options)
        return self.catalog(*overrides, env=env)

    def catalog(self, *overrides, env=None):
        with self.session(*overrides, env=env) as session:
            return session.load_context().catalog

    def replace_in_catalog(self, credentials=None, **entries):
        (self.folder / "conf/local/catalog.yml").write_text(yaml.safe_dump(entries))
        (self.folder / "conf/local/credentials.yml").write_text(yaml.safe_dump(credentials or {}))

    def mtaw(self, *arguments):
        command = [sys.executable, "-m", "mtaw", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    @property
    def latest(self):
        return self.folder / "data" / "06_models" / "default" / "latest"

    def versions(self, name="default"):
        return sorted((self.folder / "data" / "08_reporting" / name).iterdir())

    def model_folder(self, which=-1):
        return sorted(self.folder.glob("data/06_models/default/*/recommender"))[which]

    def metrics(self, name="default"):
        return json.loads((self.versions(name)[-1] / "metrics.json").read_text())


def assert_lists_were_evaluated(catalog):
    """For a run whose folder has the very model that was tested."""
    recommender = catalog.load("recommender")
    rows = catalog.load("test_predictions").where(f"model = '{recommender.manifest['model']}'")
    prefixes, evaluated = zip(*rows.local().select("prefix, items").fetchall(), strict=True)
    assert_same_lists(recommender.recommend(prefixes, k=21), evaluated)


def assert_same_lists(with_scores, lists):
    """PyTorch and ONNX Runtime round differently, so items within 0.00001 may change places."""
    for pairs, items in zip(with_scores, lists, strict=True):
        scores = dict(pairs)
        assert len(items) == min(20, len(scores))
        best = [*scores.values()][: len(items)]
        assert [scores.get(item) for item in items] == pytest.approx(best, abs=1e-5, rel=0)


def shop_rows(seed, sessions, items=60, first=0, seconds_apart=300):
    """A shop in which item n mostly leads to n + 1 or n + 2. Session `first` is the first."""
    random = np.random.default_rng(seed)
    steps = random.choice([1, 2, 0, 17], (sessions, 6), p=[0.55, 0.3, 0.1, 0.05])
    walks = (random.integers(items, size=(sessions, 1)) + steps.cumsum(axis=1)) % items
    return [
        (
            f"visit-{first + number}",
            f"i{item}",
            START + (first + number) * seconds_apart + 7 * place,
        )
        for number, walk in enumerate(walks)
        for place, item in enumerate(walk[: random.integers(1, 7)])
    ]


def update(project, rows, *settings, header="session_id,item_id,timestamp"):
    log = write_log(project.folder / "night.csv", rows, header)
    return project.run(f"data.path:{log}", *settings, pipeline_names=["update"])


@contextmanager
def browser_page(**options):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("this test needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(**options)


def viz_details(project):
    """What `kedro viz` shows of each node and dataset, by name."""
    data_access_manager.reset_fields()  # it would keep another project's datasets
    load_and_populate_data(project.folder, package_name="mtaw")
    return {n.name: get_node_metadata_response(n.id) for n in data_access_manager.nodes.as_list()}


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


def read(path, **settings):
    return read_log(str(path), DataConfig(**settings))


def events_of(path, **settings):
    """(session, item, time) for each event, in file order."""
    rows = read(path, **settings)[0].local().order("row").select("session, item, time").fetchall()
    return [(s, i, datetime(1970, 1, 1) + timedelta(microseconds=t // 1000)) for s, i, t in rows]


def dropped(account):
    return {removal.reason: removal.rows for removal in account.removals if removal.rows}


def grouped(rows):
    groups = {}
    for key, value in rows:
        groups.setdefault(key, []).append(value)
    return list(groups.values())


def session_lists(clicks, items):
    ids = dict(items.local().select("item_key, item").fetchall())
    ordered = clicks.local().order(f"session, {order_of(clicks)}").select("session, item_key")
    return grouped((session, ids[key]) for session, key in ordered.fetchall())


def sessions_in(events, **settings):
    """Each session's items, before any filter, and the account of getting them."""
    clicks, items, account = extract_sessions(events, SessionsConfig(**settings))
    return session_lists(clicks, items), account


def sessions_of(path, **settings):
    return sessions_in(read(path)[0], **settings)[0]


def prepare(events, **settings):
    """The three tables of examples, the catalogue, the split, and the accounts."""
    config = SessionsConfig(**settings)
    clicks, items, extraction = extract_sessions(events, config)
    split, vocabulary, filtering = filter_and_split(clicks, items, config)
    tables = augment_prefixes(clicks, items, split, vocabulary, PrefixesConfig())
    return tables, item_ids(vocabulary), split, [extraction, filtering]


def split_of(path, **settings):
    """The sessions of the training, validation and test sets, oldest first, in the log's ids."""
    (train, *held_out), ids, _, _ = prepare(read(path)[0], **settings)
    training = train.local().order("session, position").select("session, item_index").fetchall()
    others = (t.local().order("session, position").select("session, item") for t in held_out)
    return [
        grouped((s, ids[item]) for s, item in training),
        *(grouped(t.fetchall()) for t in others),
    ]


def pairs(examples, name=int):
    return [
        ([name(item) for item in examples.prefix(i)], name(target))
        for i, target in enumerate(examples.targets)
    ]


def examples_of(events, **settings):
    """Training (with validation) and test examples in the log's ids, and the catalogue."""
    (train, validation, test), ids, _, _ = prepare(events, **settings)
    training = Examples.to_learn(len(ids), train, validation)
    of_test = dict(test.local().select("item_index, item").fetchall())
    return pairs(training, ids.__getitem__), pairs(Examples.from_tables(test), of_test.get), ids


def prefixes_and_targets(sessions, shortest=1):
    """Examples as the published files order them: each session's longest prefix first."""
    rows = [(s[:end], s[end]) for s in sessions for end in range(len(s) - 1, shortest - 1, -1)]
    return [prefix for prefix, _ in rows], [target for _, target in rows]


def random_sessions(seed, count, items, longest=12):
    random = np.random.default_rng(seed)
    lengths = random.integers(2, longest + 1, count)
    return [random.integers(items, size=length).tolist() for length in lengths]


def prefixes_of(examples, window):
    arrays = examples.padded(np.arange(len(examples)), window)
    return Prefixes(**{name: torch.from_numpy(values) for name, values in arrays.items()})


@torch.no_grad()
def scores_of(model, sessions):
    """Of every item, for each prefix of the sessions."""
    examples = Examples.from_sessions(sessions)
    if model.first_stage() is model:
        return model.score(prefixes_of(examples, model.window))
    items, scores, _ = map(torch.from_numpy, scorer_of(model).lists(examples, model.item_count))
    return torch.empty_like(scores).scatter_(1, items.long(), scores)


@cache
def shipped_recipes(env="base"):
    soft = {"parameters": "soft"}
    conf = OmegaConfigLoader(CHECKOUT / "conf", env, base_env="base", merge_strategy=soft)
    return with_model_settings(parse_parameters(conf["parameters"]), MODELS).recipes


def recipe_for(name="mtaw", loss=None, training=None, **settings):
    groups = {"loss": loss or {}, "training": {"device": "cpu"} | (training or {})}
    return Recipe().but(model={"name": name} | settings, **groups)


def trainer_for(recipe, examples, item_count):
    model = build_model(recipe.model, item_count, recipe.training.seed)
    model.fit(examples)
    return Trainer.from_recipe(model, examples, recipe)


def fit_model(recipe, item_count, examples, epochs, checkpoint):
    recipe = recipe.but(training={"epochs": epochs})
    return train_from_scratch(recipe, item_count, examples, checkpoint)[0]


def gradients_of(trainer, step=0):
    """The loss and the dense gradients of one step of the first epoch."""
    loss = trainer.take_gradients(*list(trainer.steps(1))[step])
    gradients = [weight.grad.to_dense() for weight in trainer.model.parameters()]
    return trainer.world.all_reduce(loss).item(), gradients


def items_of(pairs):
    return [item for item, _ in pairs]
