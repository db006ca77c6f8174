"""Every engine, with any number of threads, gives the same tables."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import plain_pandas
from benchmarks.generated_log import write_generated_log
from mtaw.data.config import EngineConfig
from mtaw.data.engines.engine import running_on
from mtaw.errors import UserError
from tests.conftest import new_project
from tests.helpers import (
    START,
    TINY,
    log_rows,
    prepare,
    random_sessions,
    read,
    sessions_of,
    write_log,
)

TABLES = [
    "sessions",
    "split",
    "vocabulary",
    "train_examples",
    "validation_examples",
    "test_examples",
]


def rows_of(table):
    return table.local().order("ALL").fetchall()


@pytest.mark.parametrize("threads", [1, 8])
def test_equal_times_keep_file_order_whatever_the_number_of_threads(tmp_path, threads):
    rows = [(row % 3, row, START) for row in range(300_000)]
    with running_on(EngineConfig(threads=threads), tmp_path / "scratch"):
        sessions = sessions_of(write_log(tmp_path / "log.csv", rows))
    assert sessions == [[*map(str, range(first, 300_000, 3))] for first in range(3)]
    assert not (tmp_path / "scratch").exists()


@pytest.mark.parametrize("by", ["id", "gap"])
def test_the_benchmarks_plain_pandas_gives_our_examples(tmp_path, by):
    write_generated_log(tmp_path / "log.csv", events=60_000, bot_clicks=11_000)
    plain_pandas.prepare(tmp_path / "log.csv", tmp_path, by)
    tables, catalogue, _, _ = prepare(read(tmp_path / "log.csv")[0], by=by)
    assert catalogue == pd.read_parquet(tmp_path / "vocabulary.parquet").item.tolist()
    for split, table in zip(["train", "validation", "test"], tables, strict=True):
        ours = (
            table.local().order("session, position").df()[["position", "item_index", "is_target"]]
        )
        theirs = pd.read_parquet(tmp_path / f"{split}_examples.parquet").drop(columns="session")
        assert ours.to_numpy().tolist() == theirs.to_numpy().tolist()


def test_spark_names_its_extra_where_it_is_not_installed(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark.sql", None)
    with pytest.raises(UserError, match=r"pip install '\.\[spark\]'"):
        project.run(env="spark")


@pytest.fixture(scope="module")
def local_spark():
    """A real one, which the runs take up as they would a platform's."""
    sql = pytest.importorskip("pyspark.sql", reason="the spark extra is not installed")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {"spark.sql.shuffle.partitions": 3, "spark.ui.enabled": False}
        spark = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        yield spark
        spark.stop()


@pytest.fixture
def messy_log(tmp_path):
    """Two shuffled files: sessions by id and gap, a shared id, ties, duplicates, strays, junk."""
    rows = [
        (session if int(session[1:]) % 3 else "", f"u{int(session[1:]) % 7}", item, time - time % 2)
        for session, item, time in log_rows(random_sessions(0, count=300, items=250))
    ]
    rows += [("s1", "stranger", item, START + 1001) for item in (1, 2)]
    rows += [*rows[:9], ("s1", "", 1, 0), ("s1", "", 1, "soon"), ("too", "short")]
    order = np.random.default_rng(0).permutation(len(rows))
    (tmp_path / "log").mkdir()
    for name, half in zip(["a.csv", "b.csv"], np.array_split(order, 2), strict=True):
        write_log(tmp_path / "log" / name, [rows[i] for i in half], "session,visitor,item,time")
    return tmp_path / "log"


@pytest.mark.parametrize(
    ("settings", "pipeline"),
    [
        ("sessions.by:auto", "training"),
        ("sessions.recipe:published,sessions.by:id,sessions.training_share:0.25", "augmentation"),
    ],
)
def test_spark_gives_the_tables_that_duckdb_gives(
    local_spark, messy_log, tmp_path, settings, pipeline
):
    duckdb, spark = (
        new_project(tmp_path / f"it's on {{{env}}}").run(
            TINY, f"data.path:{messy_log}", settings, env=env, pipeline_names=[pipeline]
        )
        for env in ("local", "spark")
    )
    assert (spark["sessions"].filepath / "_SUCCESS").exists()  # so Spark wrote it
    for name in TABLES:
        assert rows_of(spark.load(name)) == rows_of(duckdb.load(name))
    assert spark.load("row_account") == duckdb.load("row_account")
    if pipeline == "training":
        assert spark.load("metrics")["test"] == duckdb.load("metrics")["test"]


def test_a_users_error_on_an_executor_is_one_message(local_spark, project, tmp_path):
    log = write_log(tmp_path / "log.csv", [("s", "x", "soon")] * 9)
    with pytest.raises(UserError, match="9 of the 9 rows"):
        project.run(f"data.path:{log}", env="spark")
