"""An update cannot make things worse, and the `mtaw` command manages the model in use."""

import shutil

import numpy as np
import pytest

from mtaw import UserError
from mtaw.artifacts.manifest import WEIGHTS, read_manifest
from mtaw.evaluation import gate
from mtaw.evaluation.intervals import Estimate
from mtaw.project.registry import ModelRegistry
from tests.conftest import new_project
from tests.helpers import (
    Project,
    shop_rows,
    update,
    write_log,
)

NIGHT = shop_rows(1, 150, first=1500)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("shop"))
    log = write_log(project.folder / "log.csv", shop_rows(0, 1500))
    project.run(f"data.path:{log},model.name:mtaw,model.dimension:16,training.epochs:3")
    return project


@pytest.fixture
def shop(trained, tmp_path):
    return Project(shutil.copytree(trained.folder, tmp_path / "shop", symlinks=True))


def with_items(items):
    return [(s, item, time) for (s, _, time), item in zip(NIGHT, items, strict=True)]


def next_night(shop, number):
    update(shop, shop_rows(number, 30, first=1500 + 30 * number))
    return shop.latest.resolve().parent.name


RENUMBERED = np.random.default_rng(0).permutation(60)
OF_ANOTHER_SHOP = with_items(f"x{row[1]}" for row in NIGHT)


@pytest.mark.parametrize(
    ("night", "cause"),
    [
        (with_items(np.random.default_rng(0).permutation([r[1] for r in NIGHT])), "scrambled"),
        (with_items(f"i{RENUMBERED[int(row[1][1:])]}" for row in NIGHT), "scrambled"),
        ([(s, item, t + 365 * 86_400) for s, item, t in shop_rows(2, 2000)], "year wrong"),
        ([(s, item, time - 365 * 86_400) for s, item, time in NIGHT], "dates wrong"),
        ([(n, item, time) for n, (_, item, time) in enumerate(NIGHT * 2)], "session ids, items"),
        (OF_ANOTHER_SHOP, "another shop's log"),
        ([(s, item, time + 365 * 86_400) for s, item, time in NIGHT], "History"),
        ([(s, item, time + 10**9) for s, item, time in NIGHT[:99]], "Times"),
    ],
)
def test_a_bad_night_is_refused_and_does_not_block_the_good_one(shop, night, cause):
    before = shop.latest.resolve()
    with pytest.raises(UserError, match=f"(?s)is refused.*{cause}"):
        update(shop, night)
    assert shop.latest.resolve() == before == shop.model_folder()
    metrics = update(shop, NIGHT).load("metrics")
    assert shop.latest.resolve() == shop.model_folder() != before
    assert [check["passed"] for check in metrics["gate"]] == [True] * 10
    assert len(metrics["nights"]) == 1


@pytest.mark.parametrize(("rows", "check"), [(len(NIGHT), "held-out new"), (8, "older")])
def test_a_training_gone_wrong_is_refused_even_on_a_tiny_night(shop, monkeypatch, rows, check):
    monkeypatch.setattr("mtaw.training.continuing._copy_weights", lambda *_: None)
    with pytest.raises(UserError, match=f"{check} moves, the new model has"):
        update(shop, NIGHT[:rows])


def test_a_refusal_exits_non_zero_and_can_be_forced(shop):
    write_log(shop.folder / "night.csv", OF_ANOTHER_SHOP)
    result = shop.command("run", "--pipeline", "update", "--params", "data.path:night.csv")
    assert result.returncode == 1
    assert "Error: The update is refused" in result.stderr
    assert "refused" in shop.mtaw("models").stdout
    metrics = update(shop, OF_ANOTHER_SHOP, "update.force:true").load("metrics")
    assert "Forced past a failed check. Known items: 0 of" in metrics["cautions"][0]


@pytest.mark.parametrize("sessions", [1, 2, 5, 30, 300])
def test_noise_alone_is_not_refused(sessions):
    random = np.random.default_rng(sessions)

    def night(count):
        scores = (random.random((2, 3 * count)) < [[0.3], [0.1]]) * random.random(3 * count)
        owners, known = np.arange(count).repeat(3), random.binomial(count, 0.8)
        lead = Estimate.of(scores[0] - scores[1], owners)._asdict()
        return {"sessions": count, "sessions_with_known_items": known, "lead": lead}, scores, owners

    usual = night(2000)[0]
    for _ in range(200):
        (figures, (ours, popular), owners), old = night(sessions), night(sessions)[1][0]
        checks = gate.check_data(figures, usual)
        checks += gate.check_on_new_sessions(ours, old, {"popular": popular}, owners)
        assert all(check.passed for check in checks)


def test_models_are_listed_rolled_back_and_pruned(shop):
    first = shop.latest.resolve().parent.name
    second, third = next_night(shop, 1), next_night(shop, 2)
    ids = [read_manifest(shop.model_folder(n))["id"][:12] for n in range(3)]
    top = shop.mtaw("models").stdout.splitlines()[1].split()
    assert top[:5] == ["*", third, ids[2], "mtaw", ids[1]]
    assert top[6] == f"{shop.metrics()['test']['mtaw']['P@20']:.2f}"

    assert second in shop.mtaw("rollback").stdout
    assert shop.catalog().load("recommender").manifest["id"].startswith(ids[1])
    fourth = next_night(shop, 2)  # the rolled-back night is new again
    assert read_manifest(shop.latest)["parent"].startswith(ids[1])
    assert first in shop.mtaw("rollback", ids[0]).stdout
    assert "no earlier model" in shop.mtaw("rollback").stderr
    assert shop.mtaw("prune", "--keep", "1").stdout == "Nothing to delete.\n"
    shop.mtaw("rollback", fourth)
    assert shop.mtaw("prune", "--keep", "1").stdout.count("Deleted") == 3
    assert {path.name for path in shop.folder.glob("data/*/default/2*")} == {fourth}
    assert "no model under --name .." in shop.mtaw("prune", "--keep", "1", "--name", "..").stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: shutil.rmtree(folder.parent),
        lambda folder: (folder / WEIGHTS).write_bytes(b""),
    ],
)
def test_a_lost_model_gives_way_to_the_latest_sound_one_that_was_not_rolled_back(
    shop, damage, caplog
):
    registry, first = ModelRegistry(shop.folder / "data", "default"), read_manifest(shop.latest)
    next_night(shop, 1), next_night(shop, 2)
    damage(registry.folder(registry.roll_back()))
    (shop.versions()[0] / "run.json").write_text("")
    next_night(shop, 3)
    assert read_manifest(shop.latest)["parent"] == first["id"]
    assert "The model in use is now that of version" in caplog.text
    assert "run.json is empty or damaged" in caplog.text
