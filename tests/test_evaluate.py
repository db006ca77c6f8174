"""`kedro run --pipeline evaluate`."""

import numpy as np
import pandas as pd
import pytest

from mtaw import Recommender
from tests.helpers import (
    STORED_FOLDER,
    grouped,
    log_rows,
    prefixes_and_targets,
    random_sessions,
    shop_rows,
    write_log,
    write_split,
)


def evaluate(project, log, *settings):
    project.run(f"data.path:{log}", *settings, pipeline_names=["evaluate"])
    return project.metrics()


def replayed(folder, rows, k):
    """P@k and MRR@k as a site would get them, through the public API."""
    recommender, ranks = Recommender.load(folder), []
    for items in grouped((session, item) for session, item, _ in rows):
        for end in range(1, len(items)):
            if items[end] != items[end - 1]:
                (pairs,) = recommender.recommend([items[:end]], k, block=[items[end - 1]])
                listed = list(dict(pairs))
                ranks.append(listed.index(items[end]) + 1 if items[end] in listed else np.inf)
    return [100 * np.mean(np.isfinite(ranks)), 100 * np.mean(1 / np.array(ranks))]


@pytest.mark.parametrize(("is_format_1", "k"), [(False, 5), (False, 150), (True, 3)])
def test_it_gives_what_a_replay_gives(project, finished_project, log, is_format_1, k):
    folder = STORED_FOLDER if is_format_1 else finished_project.latest
    ids = [*Recommender.load(folder).item_ids[:12], "new", "newer"]
    sessions = [[ids[item] for item in items] for items in random_sessions(0, 60, len(ids), 6)]
    rows = [(session, item, time + 10**8) for session, item, time in log_rows(sessions)]
    pd.DataFrame(rows, columns=["session", "item", "time"]).to_csv(log, index=False)
    metrics = evaluate(project, log, f"evaluate.model:{folder},evaluate.k:{k}")
    assert list(metrics["test"]) == ["mtaw_plus", "popular", "recent_items"]
    figures = [metrics["headline"][f"{name}@{k}"]["value"] for name in ("P", "MRR")]
    assert figures == pytest.approx(replayed(folder, rows, k))
    assert figures[0] == pytest.approx(metrics["test"]["mtaw_plus"][f"P@{k}"])
    assert "already learnt" not in str(metrics["cautions"])
    assert ("being viewed" in str(metrics["cautions"])) == is_format_1
    assert f"P@{k}" in (project.versions()[-1] / "report.html").read_text("utf-8")
    assert not list(project.folder.glob("data/06_models/*/*"))


def test_it_says_what_the_model_has_already_learnt_and_hides_no_run(project, log):
    trained = project.run(f"model.name:popular,data.path:{write_log(log, log_rows(['abc'] * 20))}")
    write_log(log, log_rows(["abc"] * 30)[45:])
    assert "already learnt 10 of these 30 moves" in evaluate(project, log)["cautions"][0]
    write_log(log, log_rows(["xyz"] * 30)[45:])
    assert "10 of these 30 moves date from the period" in evaluate(project, log)["cautions"][0]
    assert project.catalog().load("metrics") == trained.load("metrics")


def test_learnt_events_are_recognised_in_an_export_without_fractions_of_a_second(project, log):
    rows = log_rows(["abc"] * 20)
    write_log(log, [(session, item, time + 0.25) for session, item, time in rows])
    project.run(f"model.name:popular,data.path:{log}")
    assert "already learnt 40 of" in evaluate(project, write_log(log, rows))["cautions"][0]


def test_it_counts_the_events_that_the_model_was_trained_on(project, log):
    rows = [(*row, "view" if n % 2 else "buy") for n, row in enumerate(shop_rows(0, 300))]
    write_log(log, rows, "session,item,time,event")
    trained = project.run(f"model.name:popular,data.path:{log},data.event_types:buy")
    examples = trained.load("recommender").manifest["data"]["examples"]
    assert evaluate(project, log)["data"]["test_examples"] == examples
    assert evaluate(project, log, "data.event_types:null")["data"]["test_examples"] > 2 * examples


def test_a_published_split_keeps_its_protocol(project, tmp_path):
    test = prefixes_and_targets(random_sessions(1, 20, 40))
    split = write_split(tmp_path / "split", all_train_seq=random_sessions(0, 60, 30), test=test)
    trained = project.run(f"model.name:vsknn,data.path:{split}")
    assert not trained.load("recommender").manifest["excludes_current_item"]
    assert evaluate(project, split)["test"] == trained.load("metrics")["test"]
