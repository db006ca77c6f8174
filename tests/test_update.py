"""`kedro run --pipeline update`: what it learns, what it keeps, and what it inherits."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from mtaw import Recommender, UserError
from mtaw.artifacts.folder import ModelFolder
from mtaw.artifacts.manifest import HISTORY, ITEMS, read_manifest
from mtaw.pipelines.update.format_1 import _read_sessions
from tests.conftest import new_project
from tests.helpers import (
    START,
    STORED_FOLDER,
    grouped,
    log_rows,
    shop_rows,
    update,
    write_log,
)

SETTINGS = "model.dimension:16,training.epochs:4,training.learning_rate:0.03"
# Item n leads to n + 1. The later sessions keep to half of the items, and may go on to a new one.
OLD = [[f"i{(start + step) % 30}" for step in range(4)] for start in range(300)]
NEW = [[f"i{start % 15}", f"i{start % 15 + 1}", f"new{start % 15}"] for start in range(200)]
ROWS = log_rows(OLD + NEW)
DAY = 86_400


def contents(project):
    """The events of each session in the model folder, and all that its model has counted."""
    history = pd.read_parquet(project.latest / HISTORY).sort_values(
        ["time", "log_start", "log_row"]
    )
    owners = history.session.fillna(history.visitor)
    items = json.loads((project.latest / ITEMS).read_text())
    return (
        sorted(grouped(zip(owners, zip(history.time, history["item"], strict=True), strict=True))),
        dict(zip(items["ids"], items["clicks"], strict=True)),
        read_manifest(project.latest)["data"]["examples"],
    )


@pytest.mark.parametrize("name", ["mtaw", "mtaw_plus", "gce_gnn", "vsknn"])
def test_it_learns_new_items_and_keeps_the_old_ones(project, log, name):
    own = "" if name == "vsknn" else f"{SETTINGS},"
    settings = f"{own}model.name:{name},data.path:{write_log(log, ROWS[:1200])}"
    old = project.run(settings).load("recommender")
    catalog = update(project, ROWS[1200:], "update.epochs:8")
    new = catalog.load("recommender")
    assert new.item_ids == [*old.item_ids, *(f"new{number}" for number in range(15))]
    assert new.manifest["settings"] == old.manifest["settings"]
    assert new.manifest["parent"] == old.manifest["id"]
    for session in (NEW[3], NEW[9], OLD[20][:3], OLD[25][:3]):
        assert session[2] in dict(new.recommend([session[:2]], 3, exclude_seen=True)[0])
    assert "15 new items" in catalog.load("report")
    assert Recommender.load(project.model_folder(0)).manifest == old.manifest


@pytest.mark.parametrize(
    ("seed", "header", "settings"),
    [
        (0, "session,item,time", ""),
        (1, "visitor,item,time", "sessions.gap_seconds:40"),
        (2, "session,item,time", "sessions.min_item_clicks:2,sessions.max_clicks:7"),
        (3, "session,item,time", "sessions.duplicates:keep,sessions.steps:order"),
    ],
)
def test_any_order_and_overlap_of_logs_gives_the_sessions_of_their_union(
    project, tmp_path, seed, header, settings
):
    """Sessions run across the logs' ends, and events share timestamps, even at those ends."""
    random = np.random.default_rng(seed)
    owners, items = random.integers(150, size=800), random.integers(200, size=800)
    times = START + 7 * (owners + random.integers(20, size=800))
    rows = sorted(zip(owners, items, times, strict=True), key=lambda row: row[2])
    ends = [0, *sorted(random.choice(np.arange(100, 800, 100), 3, replace=False)), 800]
    logs = [rows[max(0, a - random.choice([0, 30])) : b] for a, b in pairwise(ends)]
    first, *others = (logs[number] for number in random.permutation(4))
    settings = f"model.name:popular,{settings}"
    project.run(settings, f"data.path:{write_log(tmp_path / 'first.csv', first, header)}")
    for later in [*others, others[0] + first]:
        update(project, later, header=header)
    whole = new_project(tmp_path / "whole")
    whole.run(settings, f"data.path:{write_log(tmp_path / 'all.csv', rows, header)}")
    assert contents(project) == contents(whole)
    assert len(project.versions()) == 4


def test_the_same_log_twice_changes_nothing_and_no_id_is_readable(project, log, capsys):
    rows = [(session, f"person-{session}", *rest) for session, *rest in shop_rows(0, 300)]
    header = "session,visitor,item,time"
    project.run(f"model.name:popular,data.path:{write_log(log, rows[:800], header)}")
    update(project, rows[700:], header=header)
    files = sorted(project.folder.glob("data/*/*/*")), project.latest.resolve()
    update(project, [(*row[:3], row[3] + 0.25) for row in rows[700:]], header=header)
    assert "nothing new" in capsys.readouterr().out
    assert (sorted(project.folder.glob("data/*/*/*")), project.latest.resolve()) == files
    with pytest.raises(UserError, match="the log has no session ids"):
        update(project, [row[1:] for row in rows], header="visitor,item,time")
    stored = pd.read_parquet(project.latest / HISTORY).to_csv() + str(read_manifest(project.latest))
    assert "visit-" not in stored
    assert "person-" not in stored


def test_two_clicks_within_a_second_stay_two_across_logs(project, log):
    rows = [(session, item, time + 0.25) for session, item, time in log_rows(["ab"] * 20)]
    project.run(f"model.name:popular,data.path:{write_log(log, rows)}")
    update(project, [rows[-1], (*rows[-1][:2], rows[-1][2] + 0.5)])
    assert len(pd.read_parquet(project.latest / HISTORY)) == len(rows) + 1


def test_the_running_figure_is_the_old_models_on_the_new_moves_alone(project, log):
    rows = log_rows(["abcd"] * 30)
    project.run(f"model.name:sequential_rules,data.path:{write_log(log, rows[:-2])}")
    later = [("late", "b", START + 5), ("late", "new", START + 6), ("lone", "a", START + 7)]
    catalog = update(project, rows[-8:] + later)
    lists = catalog.load("test_predictions").where("model = 'sequential_rules'").local().df()
    moves = sorted(("".join(row.prefix), row.target) for row in lists.itertuples())
    assert moves == [("ab", "c"), ("abc", "d"), ("b", "new")]
    catalog = update(project, [("another", "a", START + 10**5)])
    first, second = catalog.load("metrics")["nights"]
    assert (first["P@20"]["model"], first["examples"]) == (pytest.approx(200 / 3), 3)
    assert (second["examples"], catalog.load("metrics")["headline"]) == (0, None)
    assert "<td>66.67</td>" in catalog.load("report")


def test_the_window_bounds_the_history_and_the_catalogue(project, log):
    def day(number):
        sessions = [["a", f"of{number}", "b"]] * 10
        return [(f"{number}{s}", i, t + number * DAY) for s, i, t in log_rows(sessions, 100)]

    write_log(log, [row for number in range(4) for row in day(number)])
    project.run(f"model.name:mtaw,{SETTINGS},data.path:{log},update.history_days:3")
    assert len(pd.read_parquet(project.latest / HISTORY)) == 90
    new = update(project, [*day(4), *day(0), ("fast clock", "a", START + 9 * DAY)]).load(
        "recommender"
    )
    assert len(pd.read_parquet(project.latest / HISTORY)) == 91
    assert new.item_ids == ["a", "b", "of2", "of3", "of4"]


def test_it_inherits_the_models_settings_and_refuses_others(project, log):
    def rows(day, kinds):
        return [
            (f"{day}-{n}", item, f"{day:02}/03/2024 10:{n:02}:0{place + 1}", kind)
            for n in range(20)
            for place, (item, kind) in enumerate(zip("abv", kinds, strict=True))
        ]

    header = "session,Artikel,time,event"
    write_log(log, rows(13, ["buy", "cart", "view"]), header)
    settings = "data.columns.item:Artikel,data.event_types:[buy,cart],sessions.gap_seconds:60"
    project.run(f"model.name:popular,data.path:{log},{settings}")
    night = rows(11, ["buy", "buy", "view"])  # with no cart, and a date that reads both ways
    for other in ("data.event_types:view", "data.event_types:null", "sessions.gap_seconds:1800"):
        with pytest.raises(UserError, match=f"{other.split(':')[0]} is .* but the model's is"):
            update(project, night, other, header=header)
    same = "data.event_types:[CART,buy],sessions.test_share:0.02"
    assert update(project, night, header=header).load("metrics")["nights"][0]["until"] < "2024-04"
    new = update(project, rows(14, ["buy"] * 2 + ["view"]), same, header=header).load("recommender")
    assert (new.item_ids, new.manifest["data"]["examples"]) == (["a", "b"], 60)


def test_a_format_1_folder_keeps_its_sessions_until_a_log_has_them(project):
    old, (learnt, held_out, dates) = Recommender.load(STORED_FOLDER), _read_sessions(STORED_FOLDER)
    moves = sum(int((e.targets != e.current_items).sum()) for e in (learnt, held_out))
    sessions = grouped(zip(*held_out.session_clicks(), strict=True))
    ends = list(dict(zip(held_out.sessions, dates // 10**9, strict=True)).values())
    logged = [
        (f"s{number}", old.item_ids[item], end - len(items) + 1 + place)
        for number, (items, end) in enumerate(zip(sessions, ends, strict=True))
        for place, item in enumerate(items)
    ]
    late = [("late", "a", ends[0] + 1), ("late", "new", ends[0] + 2)]
    too_old = [("old", "a", ends[0] - 10**6), ("old", "never", ends[0] - 10**6 + 1)]
    for rows, settings in [(late + too_old, f"update.model:{STORED_FOLDER}"), (logged, "")]:
        pd.DataFrame(rows, columns=["session", "item", "time"]).to_csv(project.folder / "log")
        catalog = project.run(
            f"data.path:{project.folder}/log", settings, pipeline_names=["update"]
        )
        new = catalog.load("recommender")
        assert new.manifest["data"]["examples"] == moves + 1
        assert new.item_ids == [*old.item_ids, "new"]
    rankers = (ModelFolder.open(f).load_model().ranker for f in (project.latest, STORED_FOLDER))
    assert len({tuple(ranker.correction.tolist()) for ranker in rankers}) == 1


def test_a_format_1_model_in_its_runs_place_hands_on_that_runs_settings(project):
    data, version = project.folder / "data", "default/2026-01-01T00.00.00.000000Z"
    shutil.copytree(STORED_FOLDER, data / "06_models" / version / "recommender")
    settings = {"columns": {"item": "Artikel"}, "event_types": "buy"}
    parameters = {"data": settings, "sessions": {"min_item_clicks": 5}, "prefixes": {}}
    (data / "08_reporting" / version).mkdir(parents=True)
    record = {"finished": True, "fingerprint": "", "parameters": parameters}
    (data / "08_reporting" / version / "run.json").write_text(json.dumps(record))
    later = read_manifest(STORED_FOLDER)["data"]["learnt_until"] // 10**9 + 1
    clicks = [("a", "buy"), ("seen", "view"), ("bought", "buy")]
    rows = [("s", item, later + place, kind) for place, (item, kind) in enumerate(clicks)]
    new = update(project, rows, header="session,Artikel,time,event").load("recommender")
    assert new.item_ids == [*Recommender.load(STORED_FOLDER).item_ids, "bought"]
