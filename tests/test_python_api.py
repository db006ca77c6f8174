"""`mtaw.train`, `save` and `evaluate`."""

import subprocess
import sys
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mtaw
from tests.helpers import shop_rows, write_log

ROWS, LATER = shop_rows(0, 400), shop_rows(1, 80, first=400)
FRAME = pd.DataFrame(ROWS, columns=["session_id", "item_id", "timestamp"])
SMALL = {"model.dimension": 16, "training": {"epochs": 2}, "loss.gamma": 6}
RULES = {"model.name": "sequential_rules"}


def test_train_and_evaluate_give_what_the_pipelines_give(project, log, tmp_path):
    settings = "model.dimension:16,training.epochs:2,loss.gamma:6"
    catalog = project.run(settings, f"data.path:{write_log(log, ROWS)}")
    recommender = mtaw.train(FRAME, params=SMALL, report=tmp_path / "report.html")
    for key in ("test", "validation", "headline"):
        assert recommender.metrics[key] == catalog.load("metrics")[key]
    recommender.save(tmp_path / "saved")
    assert (tmp_path / "saved/model.safetensors").read_bytes() == (
        project.latest / "model.safetensors"
    ).read_bytes()
    assert "mtaw_plus" in (tmp_path / "report.html").read_text("utf-8")

    project.run(f"data.path:{write_log(log, LATER)},evaluate.k:5", pipeline_names=["evaluate"])
    later = mtaw.Recommender.load(tmp_path / "saved").evaluate(pd.read_csv(log), k=5)
    assert later["test"] == project.metrics()["test"]


def test_tables_of_each_kind_and_paths_give_the_same(log):
    times = pd.to_datetime(FRAME.timestamp, unit="s", utc=True)
    ids = {name: uuid.uuid5(uuid.NAMESPACE_OID, name) for name in FRAME.session_id}
    tables = [
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).lazy(),
        pa.table(FRAME),
        FRAME.assign(timestamp=times.dt.tz_convert("Asia/Tokyo")).set_index("timestamp"),
        FRAME.assign(session_id=FRAME.session_id.map(ids)),
        FRAME.astype({"item_id": "category"}).assign(
            mixed=([1, "a", None] * len(FRAME))[: len(FRAME)]
        ),
    ]
    expected = mtaw.train(write_log(log, ROWS), params=RULES).metrics["test"]
    assert [mtaw.train(table, params=RULES).metrics["test"] for table in tables] == [expected] * 6


def test_it_shows_progress_needs_no_kedro_and_leaves_no_files(log, tmp_path):
    code = f"""import sys; sys.modules["kedro"] = None
import mtaw
model = mtaw.train({str(write_log(log, ROWS))!r}, params={SMALL})
model.evaluate({str(log)!r}, progress=False)"""
    (empty := tmp_path / "empty").mkdir()
    options = {
        "cwd": empty,
        "env": {"TMPDIR": str(empty), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)},
    }
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    assert "Epoch 2: " in result.stderr
    assert result.stderr.count("Test results") == 1
    assert not list(empty.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"events": ROWS}, "of the type list"),
        ({"events": FRAME.item_id}, "of the type Series"),
        ({"events": FRAME[[*FRAME, "item_id"]]}, "several columns named 'item_id'"),
        ({"events": FRAME, "params": "loss.gamma:6"}, "params must be a dict"),
        ({"events": "missing.csv"}, "no file or folder"),
        ({"events": FRAME[:0]}, "no rows"),
        ({"events": FRAME.drop(columns="item_id")}, "item"),
        ({"events": FRAME, "params": {"loss.gama": 1}}, "Did you mean loss.gamma"),
        ({"events": FRAME, "params": {"model.layers": 4}}, "is not read by"),
        ({"events": FRAME, "catalogue": {"loss.gamma": 6}}, "second argument is the product table"),
        ({"events": FRAME, "catalogue": pd.DataFrame({"id": ["x"]})}, "Only 0 of the log"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(mtaw.UserError, match=message):
        mtaw.train(**arguments)


def test_saving_replaces_a_model_folder_and_nothing_else(tmp_path):
    for name in ("popular", "vsknn"):
        (recommender := mtaw.train(FRAME, params={"model.name": name})).save(tmp_path / "model")
        assert mtaw.Recommender.load(tmp_path / "model").manifest["model"] == name
    (tmp_path / "notes.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(mtaw.UserError, match="Name a new one"):
            recommender.save(path)
    assert (tmp_path / "notes.txt").read_text() == "mine"
