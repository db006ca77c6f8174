"""`kedro run --pipeline recommend`."""

import csv
import json

import pandas as pd
import pytest

from mtaw import Recommender, UserError
from tests.helpers import (
    START,
    STORED_FOLDER,
    TINY,
    TINY_LOG,
    log_rows,
    write_log,
    write_split,
)

SESSIONS = [["=1+1", "a"], ["b"], ["?", "<script>", "?"], ["nothing known"], ["c", "a"] * 700]


def recommend(project, log, *settings):
    given = f"data.path:{log},recommend.model:{STORED_FOLDER}"
    return project.run(given, *settings, pipeline_names=["recommend"])


@pytest.fixture
def sessions(log):
    return write_log(log, log_rows(SESSIONS, seconds_apart=5000)[::-1])


def test_each_session_gets_the_list_that_python_gives(project, sessions, monkeypatch):
    monkeypatch.setattr("mtaw.serving.batch.MAX_SESSIONS_PER_CHUNK", 2)
    catalog = recommend(project, sessions, "recommend.k:7")
    rows = pd.read_parquet(catalog.load("recommendations")).sort_values("session")
    expected = Recommender.load(STORED_FOLDER).recommend([s[-1000:] for s in SESSIONS], 7)
    assert rows.session.tolist() == [f"s{number}" for number in range(5)]
    for row, pairs in zip(rows.to_dict("records"), expected, strict=True):
        assert list(row["items"]) == list(dict(pairs))
        assert list(row["scores"]) == pytest.approx(list(dict(pairs).values()), abs=1e-4)
        assert list(row["unknown_items"]) == pairs.unknown_items
        assert row["is_fallback"] == pairs.is_fallback
    summary = catalog.load("recommendations_summary")
    assert (summary["with_unknown_items"], summary["given_popular_items"]) == (2, 1)


def test_a_csv_file_keeps_text_as_text_and_item_ids_exact(project, log):
    write_log(log, [("=cmd()", "a", START), ("-5", "b", START), ("'q", "@x", START)])
    catalog = recommend(project, log, "recommend.format:csv,recommend.allow:=1+1")
    with catalog.load("recommendations").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["session"] for row in rows] == ["'=cmd()", "-5", "''q"]
    assert [json.loads(row["items"]) for row in rows] == [["=1+1"]] * 3
    assert json.loads(rows[2]["unknown_items"]) == ["@x"]


def test_lists_may_come_from_files_as_people_save_them(project, sessions, tmp_path):
    (tmp_path / "stock.csv").write_text('sku\r\na\r\n\r\n"b"\r\n c \r\nd,\r\n', "utf-8-sig")
    settings = f"recommend.allow_file:{tmp_path}/stock.csv,recommend.block:[d]"
    catalog = recommend(project, sessions, settings, "recommend.exclude_seen:true")
    rows = pd.read_parquet(catalog.load("recommendations")).sort_values("session")
    assert ["".join(sorted(items)) for items in rows["items"]] == ["bc", "ac", "abc", "abc", "b"]
    assert catalog.load("recommendations_summary")["unknown_in_lists"] == ["sku"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("block", b"a,1\nb,0", "several columns"),
        ("block", b"a;1\nb;0", "several columns"),
        ("block", b"\xff\xfea\0", "UTF-8"),
        ("allow", b"\n", "is empty"),
        ("allow", b"sku\nunknown", "no item that the model knows"),
    ],
)
def test_a_list_that_cannot_be_meant_is_refused(project, sessions, name, content, message):
    (project.folder / "list").write_bytes(content)
    with pytest.raises(UserError, match=message):
        recommend(project, sessions, f"recommend.{name}_file:{project.folder}/list")


@pytest.mark.parametrize(
    ("content", "left"), [("item_id\n", "abc"), ("new, red\n", "abc"), ('a\n"Best mug\nb\n', "c")]
)
def test_a_block_file_blocks_each_known_line_and_may_have_none(project, sessions, content, left):
    (project.folder / "list").write_text(content)
    settings = f"recommend.block_file:{project.folder}/list,recommend.allow:[a,b,c]"
    lists = pd.read_parquet(recommend(project, sessions, settings).load("recommendations"))
    assert "".join(sorted(lists["items"][0])) == left


@pytest.mark.parametrize("way", ["conf", "--params-file", "--config"])
def test_ids_in_a_parameters_file_are_as_written(project, sessions, way):
    block, file = "{recommend: {block: [007, 010, 1.10, no]}}", project.folder / "given.yml"
    file = project.folder / "conf" / "local" / "parameters.yml" if way == "conf" else file
    given = f"data: {{path: {sessions}}}, recommend: {{model: {STORED_FOLDER}, "
    text = block.replace("recommend: {", given)
    file.write_text(f"run: {{params: {text}}}" if way == "--config" else text)
    result = project.command("run", "--pipeline", "recommend", *([way, file] * (way != "conf")))
    record = json.loads((project.versions()[0] / "run.json").read_text())
    assert record["parameters"]["recommend"]["block"] == ["007", "010", "1.10", "no"], result.stderr


def test_sessions_may_come_from_pauses_or_from_a_published_split(project, log, tmp_path):
    rows = [("v", "a", START), ("v", "b", START + 9), ("v", "c", START + 10**8)]
    catalog = recommend(project, write_log(log, rows, header="visitor,item,time"))
    lists = pd.read_parquet(catalog.load("recommendations"))
    assert lists.visitor.tolist() == ["v", "v"]
    assert [time.timestamp() - START for time in lists.last_click] == [9, 10**8]
    split = write_split(tmp_path / "split", all_train_seq=[[1, 2], [2, 3]], test=([[1]], [3]))
    assert recommend(project, split).load("recommendations_summary")["sessions"] == 3


def test_it_takes_the_latest_model_of_the_run_and_never_hides_it(project):
    arguments = ["run", "--pipeline", "recommend", "--params", TINY]
    with pytest.raises(UserError, match="Train one first"):
        project.run(TINY, pipeline_names=["recommend"])
    trained = project.run(TINY_LOG, "model.name:popular").load("recommender")
    output = project.command(*arguments).stdout
    catalog = project.catalog()
    assert f"Recommendations: {catalog.load('recommendations')}" in output
    assert catalog.load("recommendations_summary")["id"] == trained.manifest["id"]
    assert catalog.load("recommender").manifest == trained.manifest
