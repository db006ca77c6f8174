import shutil
from pathlib import Path

import pytest
import yaml

from mtaw import Recommender
from tests.helpers import CHECKOUT, STORED_FOLDER, Project
from tests.servers import Store


@pytest.fixture
def shared_data():
    folder = CHECKOUT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data (../shared/data) is not here")
    return folder


def new_project(folder: Path) -> Project:
    """What a fresh clone has, with an empty data folder."""
    shutil.copytree(CHECKOUT / "conf", folder / "conf", ignore=shutil.ignore_patterns("local"))
    (folder / "conf" / "local").mkdir()
    for name in ("pyproject.toml", ".telemetry"):
        shutil.copy(CHECKOUT / name, folder)
    (folder / "src").mkdir()  # the package itself is installed
    return Project(folder)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.csv"


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


@pytest.fixture(scope="session")
def finished_project(tmp_path_factory):
    """A project after one run, which tests only read."""
    project = new_project(tmp_path_factory.mktemp("finished"))
    project.first_run = project.command(
        "run", "--pipeline", "training", "--params", "loss.gamma:6,training.epochs=3"
    )
    assert project.first_run.returncode == 0, project.first_run.stderr
    return project


@pytest.fixture(scope="session")
def converted(tmp_path_factory):
    """The stored folder after `mtaw convert`. It loads without torch, and so quickly."""
    folder = tmp_path_factory.mktemp("converted")
    result = Project(folder).mtaw("convert", STORED_FOLDER, "model")
    assert result.returncode == 0, result.stderr
    return folder / "model"


@pytest.fixture
def store(tmp_path):
    """Valkey or Redis, with the settings that compose.yaml gives it."""
    compose = yaml.safe_load((CHECKOUT / "compose.yaml").read_text())
    store = Store(tmp_path / "store", *compose["services"]["valkey"]["command"][1:])
    store.start()
    yield store
    store.kill()


@pytest.fixture(params=["sqlite", "redis"])
def event_log(request, tmp_path):
    """The location of an empty event log of each kind."""
    if request.param == "redis":
        return request.getfixturevalue("store").url
    return str(tmp_path / "events.db")


@pytest.fixture
def recommender(finished_project):
    """Of the simulated shop, with its product table. Each test may change its own."""
    return Recommender.load(finished_project.model_folder())
