import pytest

from mtaw.errors import UserError
from tests.helpers import (
    TINY,
)


def test_a_run_is_logged_to_mlflow(project, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.chdir(tmp_path)  # MLflow keeps its artifacts under the current folder
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    catalog = project.run(TINY, f"mlflow.uri:{uri},mlflow.experiment:shop")
    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("shop").experiment_id])
    assert run.data.metrics["mtaw/P_at_20"] == catalog.load("metrics")["test"]["mtaw"]["P@20"]
    assert run.data.params["model.dimension"] == "16"
    assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["report.html"]
    assert uri not in catalog.load("report")  # it may hold a password


def test_a_store_that_fails_loses_no_result(project):
    pytest.importorskip("mlflow")
    with pytest.raises(UserError, match="The run is saved"):
        project.run(TINY, "mlflow.uri:nothing://")
    assert project.metrics()["test"]["mtaw"]


def test_a_missing_extra_is_named_before_any_work(project, monkeypatch):
    monkeypatch.setattr("mtaw.project.tracking.find_spec", lambda _: None)
    with pytest.raises(UserError, match=r"\[mlflow\]"):
        project.run(TINY, "mlflow.uri:sqlite:///mlflow.db")
    assert not (project.folder / "data").exists()
