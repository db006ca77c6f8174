"""The commands as users type them, and the files that they leave."""

import json
import math
import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from mtaw.pipeline_registry import register_pipelines
from tests.helpers import (
    CHECKOUT,
    TINY,
    log_rows,
    random_sessions,
    write_log,
)


def test_a_run_prints_the_metrics_and_the_reports_path(finished_project):
    output, (folder,) = finished_project.first_run, finished_project.versions()
    assert f"{finished_project.metrics()['test']['mtaw']['P@20']:.2f}" in output.stdout
    assert f"Report: {folder / 'report.html'}" in output.stdout
    assert "simulated" in output.stdout
    assert "Warning" not in output.stderr
    assert json.loads((folder / "run.json").read_text())["parameters"]["loss"]["gamma"] == 6


def test_the_simulated_log_has_structure_that_only_a_model_finds(finished_project):
    metrics = finished_project.metrics()
    scores = {model: values["P@20"] for model, values in metrics["test"].items()}
    assert scores["mtaw"] > scores["recent_items"] + 20 > scores["popular"] + 30
    assert len(metrics["epoch_seconds"]) == 3


def test_the_metrics_can_be_recomputed_from_the_predictions(finished_project):
    metrics = finished_project.metrics()
    predictions = pd.read_parquet(finished_project.versions()[0] / "test_predictions.parquet")
    assert list(predictions) == ["model", "prefix", "target", "items"]
    assert predictions.target.str.startswith("SKU-").all()
    learnt = set(finished_project.catalog().load("vocabulary").local().df()["item"])
    for model, rows in predictions.groupby("model"):
        assert len(rows) == metrics["data"]["test_examples"]
        for k in (10, 20):
            lists = [list(items[:k]) for items in rows["items"]]
            ranks = [s.index(t) + 1 for s, t in zip(lists, rows.target, strict=True) if t in s]
            expected = {
                f"P@{k}": len(ranks) / len(rows),
                f"MRR@{k}": sum(1 / rank for rank in ranks) / len(rows),
                f"NDCG@{k}": sum(1 / math.log2(1 + rank) for rank in ranks) / len(rows),
                f"Coverage@{k}": len(learnt & set().union(*lists)) / metrics["data"]["items"],
            }
            for name, value in expected.items():
                assert metrics["test"][model][name] == pytest.approx(100 * value)


def test_the_report_needs_no_network_and_keeps_users_text_as_text(project, tmp_path):
    rows = [(*row, "<b>view") for row in log_rows(random_sessions(0, 100, items=20))]
    rows.append((*rows[0][:3], "<i>cart"))
    log = write_log(tmp_path / "a&b.csv", rows, header="session,item,time,event")
    report = project.run(TINY, f"data.path:{log},data.event_types:<b>view").load("report")
    page = re.sub(r"(?s)<script>.*?</script>", "", report)
    assert not re.search(r"(src|href)=", page)
    assert "a&amp;b.csv" in page
    assert "(data.event_types): &lt;b&gt;view" in page
    assert "event=&lt;i&gt;cart" in page
    assert "<b>view" not in page
    assert "<i>" not in page
    assert "sessions.min_clicks" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--params", "loss.gama:6"], "Did you mean loss.gamma?"),
        (["--params", "gamma"], "key:value"),
        (["--params", "data.path:missing.csv"], "no file or folder"),
        (["--params-file", ".telemetry"], "Unknown parameter consent"),
        (["--env", "tmal"], "tmall"),
        (["--env", "otto"], "data.path"),
        (["--pipelines", "trainig"], "training"),
        (["--pipelines", "training,update"], "a command of their own"),
        (["--nodes", "nope"], "nope"),
    ],
)
def test_a_users_error_is_one_line_and_comes_before_any_work(project, arguments, message):
    result = project.command("run", *arguments)
    assert result.returncode == 1
    assert message in result.stderr
    assert len((result.stdout + result.stderr).splitlines()) == 1
    assert not (project.folder / "data").exists()


def test_an_error_in_a_node_is_told_once_without_a_traceback(project):
    result = project.command("run", "--params", f"{TINY},sessions.min_item_clicks:9999")
    assert result.returncode == 1
    assert (result.stdout + result.stderr).count("clicks are left after removing items") == 1
    assert "Traceback" not in result.stdout + result.stderr


def test_a_run_sends_no_telemetry_and_leaves_the_project_file_alone(finished_project):
    assert "usage data" not in finished_project.first_run.stderr
    project_file = (finished_project.folder / "pyproject.toml").read_bytes()
    assert project_file == (CHECKOUT / "pyproject.toml").read_bytes()


def test_every_dataset_is_in_the_catalog_with_a_layer_and_stock_types_serve_where_they_can(project):
    entries = project.catalog().config_resolver.config
    for name in set().union(*(pipeline.datasets() for pipeline in register_pipelines().values())):
        if not name.startswith("param"):
            assert entries[name]["metadata"]["kedro-viz"]["layer"]
            if (
                entries[name]
                .get("filepath", "")
                .endswith((".json", ".html", ".csv", ".yml", ".tex"))
            ):
                assert not entries[name]["type"].startswith("mtaw")


def test_viz_takes_options_without_the_word_run(project):
    assert "'none' is not a valid integer" in project.command("viz", "--port", "none").stderr


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("mtaw.cli, mtaw.settings, mtaw.pipeline_registry", ["torch"]),
        ("mtaw.workflows", ["kedro"]),
        ("mtaw.training.trainer, mtaw.evaluation.ranking", ["kedro", "pydantic", "duckdb"]),
    ],
)
def test_imports_run_one_way(modules, unwanted):
    code = f"import sys, {modules}; print([name for name in {unwanted} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1] == "[]"


def test_a_folder_of_the_core_imports_only_those_before_it():
    core = ["data", "models", "training", "reranking", "inference", "artifacts", "evaluation"]
    core += ["study", "serving", "server"]
    for place, folder in enumerate(core):
        later = "|".join([*core[place + 1 :], "project", "pipelines", "datasets"])
        for file in (CHECKOUT / "src" / "mtaw" / folder).rglob("*.py"):
            assert not re.findall(rf"from (kedro|mtaw\.({later}))\b", file.read_text("utf-8")), file


@pytest.mark.parametrize("path", sorted(CHECKOUT.glob("notebooks/*.ipynb")), ids=lambda p: p.name)
def test_a_notebook_runs(finished_project, path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": finished_project.folder}}).execute()
    assert notebook.cells[-1].outputs
