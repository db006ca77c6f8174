"""The catalog is the user's: any entry may be replaced with a stock dataset."""

import json
import pickle
import sqlite3
from contextlib import closing
from functools import partial

import fsspec
import pandas as pd
import pytest
import yaml
from kedro.io import DatasetError

from mtaw import Recommender
from tests.helpers import shop_rows, write_log

# Ids that a careless reader would turn into numbers, or into nothing.
ROWS = [(s, "NA" if i == "i1" else i.replace("i", "00"), t) for s, i, t in shop_rows(0, 200)]
FRAME = pd.DataFrame(ROWS, columns=["session_id", "item_id", "timestamp"])
RULES = "model.name:sequential_rules"


@pytest.fixture
def database(project):
    with closing(sqlite3.connect(path := project.folder / "shop.db")) as connection:
        FRAME.to_sql("clicks", connection, index=False)
        yield connection, {"shop": {"con": f"sqlite:///{path}"}}


@pytest.mark.parametrize(
    "kind", ["csv", "parquet", "polars", "polars csv", "table", "query", "partitions", "own"]
)
def test_raw_log_as_a_stock_dataset_gives_what_data_path_gives(project, log, database, kind):
    expected = project.run(RULES, f"data.path:{write_log(log, ROWS)}").load("metrics")["test"]
    (parts := project.folder / "parts").mkdir()
    for name, part in [("a", FRAME[:300]), ("b", FRAME[300:])]:
        part.to_parquet(parts / f"{name}.parquet")
    FRAME.to_parquet(project.folder / "log.parquet")
    sql = {"credentials": "shop"}
    entry = {
        "csv": {"type": "pandas.CSVDataset", "filepath": str(log)},
        "parquet": {"type": "pandas.ParquetDataset", "filepath": "log.parquet"},
        "polars": {
            "type": "polars.LazyPolarsDataset",
            "filepath": "log.parquet",
            "file_format": "parquet",
        },
        "polars csv": {
            "type": "polars.EagerPolarsDataset",
            "filepath": str(log),
            "file_format": "csv",
        },
        "table": sql | {"type": "pandas.SQLTableDataset", "table_name": "clicks"},
        "query": sql
        | {
            "type": "pandas.SQLQueryDataset",
            "sql": "SELECT * FROM clicks",
            "load_args": {"chunksize": 99},
        },
        "partitions": {
            "type": "partitions.PartitionedDataset",
            "path": "parts",
            "dataset": "pandas.ParquetDataset",
        },
        "own": {"type": "mtaw.datasets.LogDataset", "filepath": "parts"},
    }[kind]
    project.replace_in_catalog(database[1], raw_log=entry)
    catalog = project.run(RULES)
    assert catalog.load("metrics")["test"] == expected
    assert set(catalog.load("recommender").item_ids) == set(FRAME.item_id)
    assert "raw_log" in catalog.load("metrics")["data"]["source"]
    assert not list(project.folder.glob("data/.partial*"))


def test_a_run_on_a_table_resumes_only_while_the_table_is_the_same(project, log, database):
    entry = {"type": "pandas.SQLTableDataset", "table_name": "clicks", "credentials": "shop"}
    project.replace_in_catalog(database[1], raw_log=entry)
    run = partial(project.run, RULES, pipeline_names=["ingestion"])
    run(), run()
    assert len(project.versions()) == 1
    with database[0] as connection:
        connection.execute("DELETE FROM clicks WHERE rowid > 500")
    assert (len(run().load("events")), len(project.versions())) == (500, 2)
    with database[0] as connection:  # later nodes do not read it again, and data.path wins over it
        connection.execute("DROP TABLE clicks")
    project.run(RULES, from_nodes=["read_events", "describe_data"])
    assert len(project.versions()) == 2
    assert project.run(RULES, f"data.path:{write_log(log, ROWS)}").load("row_account")[
        "read"
    ] == len(ROWS)


def test_large_ids_in_a_table_stay_exact_beside_a_null(project, database):
    query = f"SELECT session_id, timestamp, {2**53} + nullif(rowid % 50, 0) AS item_id FROM clicks"
    entry = {"type": "pandas.SQLQueryDataset", "sql": query, "credentials": "shop"}
    project.replace_in_catalog(database[1], raw_log=entry)
    events = project.run("data.max_unreadable_share:0.1", pipeline_names=["ingestion"]).load(
        "events"
    )
    assert set(events.local().df()["item"]) == {str(2**53 + n) for n in range(1, 50)}


def test_a_dataset_that_fails_is_told_without_a_traceback_or_its_password(project):
    entry = {"type": "pandas.SQLTableDataset", "table_name": "clicks", "credentials": "shop"}
    project.replace_in_catalog({"shop": {"con": "nodriver://me:hunter2@/shop"}}, raw_log=entry)
    result = project.command("run")
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "hunter2" not in result.stderr
    assert "SQL dialect" in result.stderr


def test_any_output_may_be_a_stock_dataset_and_is_written_where_it_says(
    project, log, database, capsys
):
    write_log(log, ROWS)
    expected = project.run(RULES, f"data.path:{log},run.name:plain").load("metrics")
    pickled = {"type": "pickle.PickleDataset"}
    project.replace_in_catalog(
        database[1],
        report={"type": "text.TextDataset", "filepath": "out/reports/report.html"},
        metrics={"type": "yaml.YAMLDataset", "filepath": "out/metrics.yml"},
        row_account={"type": "json.JSONDataset", "filepath": "memory:///bucket/rows.json"},
        vocabulary={"type": "pandas.CSVDataset", "filepath": "out/${globals:run}/items.csv"},
        sessions={
            "type": "polars.EagerPolarsDataset",
            "filepath": "out/s.parquet",
            "file_format": "parquet",
        },
        events={"type": "MemoryDataset"},
        split={"type": "mtaw.datasets.TableDataset", "filepath": "out/split.parquet"},
        test_predictions={
            "type": "pandas.SQLTableDataset",
            "table_name": "lists",
            "credentials": "shop",
        },
        delivery={"type": "json.JSONDataset", "filepath": "out/delivery.json", "versioned": True},
        model=pickled | {"filepath": "out/model.pickle"},
        recommender=pickled | {"filepath": "out/recommender.pickle"},
        recommendations={"type": "pandas.CSVDataset", "filepath": "out/lists.csv"},
    )
    catalog, out = project.run(RULES, f"data.path:{log}"), project.folder / "out"
    assert f"Report: {out / 'reports/report.html'}" in capsys.readouterr().out
    assert "sequential_rules" in (out / "reports/report.html").read_text("utf-8")
    assert yaml.safe_load((out / "metrics.yml").read_text())["test"] == expected["test"]
    assert json.loads(fsspec.filesystem("memory").cat("/bucket/rows.json"))["read"] == len(ROWS)
    assert len(catalog.load("vocabulary")) == expected["data"]["items"]
    assert catalog.load("delivery")["delivered"] == "sequential_rules"
    (items,) = database[0].execute("SELECT items FROM lists").fetchone()
    assert set(json.loads(items)) < set(FRAME.item_id)
    lists = Recommender.load(project.latest).recommend([["002"]])
    assert pickle.loads((out / "recommender.pickle").read_bytes()).recommend([["002"]]) == lists
    project.run(f"data.path:{log}", pipeline_names=["recommend"])
    assert len(pd.read_csv(out / "lists.csv")) == FRAME.session_id.nunique()
    assert not list(project.folder.rglob("*:"))


def test_later_nodes_never_read_a_fixed_file_that_another_run_has_overwritten(project, log):
    project.replace_in_catalog(
        data_summary={"type": "json.JSONDataset", "filepath": "summary.json"}
    )
    settings = f"{RULES},data.path:{write_log(log, ROWS)}"
    first = project.run(settings).load("metrics")["data"]
    assert project.run(settings, "sessions.test_share:0.3").load("metrics")["data"] != first
    project.run(settings, from_nodes=["measure_accuracy"])
    assert (len(project.versions()), project.metrics()["data"]) == (3, first)


@pytest.mark.parametrize("name", ["events", "recommender", "selection_checkpoints"])
def test_a_url_for_one_of_our_local_types_is_refused_before_any_work(project, name):
    kind = project.catalog().config_resolver.config[name]["type"]
    project.replace_in_catalog(**{name: {"type": kind, "filepath": "s3://bucket/${globals:run}/x"}})
    with pytest.raises(DatasetError, match="takes a local path"):
        project.run(RULES)
    assert not list(project.folder.rglob("s3*"))
    assert not list(project.folder.glob("data/0[1-7]*"))


def test_a_fixed_model_folder_is_replaced_but_a_folder_of_other_files_is_not(project, log):
    entry = {"type": "mtaw.datasets.RecommenderDataset", "filepath": "out"}
    project.replace_in_catalog(recommender=entry)
    for name in ("popular", "vsknn"):
        project.run(f"model.name:{name},data.path:{write_log(log, ROWS)}")
        assert Recommender.load(project.folder / "out").manifest["model"] == name
    (project.folder / "out" / "notes.txt").write_text("mine")
    with pytest.raises(DatasetError, match=r"other files, such as notes\.txt"):
        project.run(RULES, f"data.path:{log}")
    assert Recommender.load(project.latest).manifest["model"] == "vsknn"


def test_a_stock_dataset_that_fails_midway_leaves_no_part_of_its_file(project, log, monkeypatch):
    def write_half(data, file, **_):
        file.write("{")
        raise OSError("No room")

    monkeypatch.setattr(json, "dump", write_half)
    with pytest.raises(DatasetError, match="No room"):
        project.run(RULES, f"data.path:{write_log(log, ROWS)}")
    assert not list(project.folder.glob("data/01_raw/default/*/*"))
