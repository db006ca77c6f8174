"""`kedro run --pipeline update`."""

import pytest

from mtaw import Recommender, UserError
from mtaw.serving.folder import read_sessions
from tests.helpers import STORED_FOLDER, assert_lists_were_evaluated, log_rows, write_log

SETTINGS = "model.dimension:16,training.epochs:4,training.learning_rate:0.03"
# Item n leads to n + 1. The later sessions keep to half of the items, and may go on to a new one.
OLD = [[f"i{(start + step) % 30}" for step in range(4)] for start in range(300)]
NEW = [[f"i{start % 15}", f"i{start % 15 + 1}", f"new{start % 15}"] for start in range(200)]
ROWS = log_rows(OLD + NEW)


def update(project, log, rows, *settings):
    return project.run(f"data.path:{write_log(log, rows)}", *settings, pipeline_names=["update"])


@pytest.mark.parametrize("name", ["mtaw", "mtaw_plus", "gce_gnn", "vsknn"])
def test_it_learns_new_items_and_keeps_the_old_ones(project, log, name):
    settings = f"{SETTINGS},model.name:{name},data.path:{write_log(log, ROWS[:1200])}"
    old = project.run(settings).load("recommender")
    catalog = update(project, log, ROWS[1200:], "update.epochs:8")
    new = catalog.load("recommender")
    assert new.item_ids == [*old.item_ids, *(f"new{number}" for number in range(15))]
    assert new.manifest["settings"] == old.manifest["settings"]
    for session in (NEW[3], NEW[9], OLD[20][:3], OLD[25][:3]):
        assert session[2] in dict(new.recommend([session[:2]], 3, exclude_seen=True)[0])
    assert "15 new items" in catalog.load("report")
    assert_lists_were_evaluated(catalog)
    assert Recommender.load(project.model_folder(0)).manifest == old.manifest


@pytest.mark.parametrize("first_row", [0, 1120, 1200])
def test_each_session_is_learnt_once_wherever_the_newer_log_begins(project, log, first_row):
    project.run(f"model.name:popular,data.path:{write_log(log, ROWS[:1200])}")
    test_period = "sessions.test_seconds:20000"  # 20 sessions
    update(project, log, ROWS[first_row:], test_period)
    learnt, held_out, _ = read_sessions(project.model_folder())
    assert (len(learnt), len(held_out)) == (3 * 300 + 2 * 180, 2 * 20)
    with pytest.raises(UserError, match="nothing newer"):
        update(project, log, ROWS, test_period)


@pytest.mark.parametrize(("first_row", "clicks"), [(0, 5 + 10), (400, 10)])
def test_only_a_log_with_the_whole_old_period_brings_back_rare_clicks(
    project, log, first_row, clicks
):
    late = [["i1", "i2", "rare"]]
    rows = log_rows(OLD[:200] + late * 5 + OLD[200:] + late * 10 + OLD[:50])
    settings = "sessions.min_item_clicks:6,sessions.test_seconds:20000"
    project.run(f"model.name:popular,data.path:{write_log(log, rows[:1215])},{settings}")
    ids = update(project, log, rows[first_row:], settings).load("recommender").item_ids
    learnt = read_sessions(project.model_folder()).learnt
    assert (learnt.clicks == ids.index("rare")).sum() == clicks
    assert len(learnt) == 3 * 330 + 15 + clicks


def test_a_stored_folder_goes_on_with_its_ranker_and_items_that_are_now_rare(project, log):
    rows = log_rows([["new", "other"]] * 60 + [["a", "new"]] + [["b", "new"]] * 2, 10**5)
    rows = [(session, item, time + 10**8) for session, item, time in rows]
    catalog = update(project, log, rows, f"update.model:{STORED_FOLDER}")
    old, new = Recommender.load(STORED_FOLDER), catalog.load("recommender")
    assert new.model.ranker.correction.tolist() == old.model.ranker.correction.tolist()
    assert new.item_ids == [*old.item_ids, "new", "other"]
    assert not any(step["rows"] for step in catalog.load("row_account")["dropped"])
