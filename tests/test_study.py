"""`kedro run --pipeline experiments`, on small logs."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pytest

from mtaw.errors import UserError
from mtaw.evaluation import protocol
from mtaw.evaluation.metrics import PAPER_METRICS
from mtaw.models.registry import BASELINES, MODELS
from mtaw.pipelines.experiments.report_nodes import TABLES
from mtaw.study import paper, tables, typesetting
from mtaw.study.config import ExperimentsConfig
from tests.conftest import new_project
from tests.helpers import (
    TINY,
    TINY_LOG,
    log_rows,
    random_sessions,
    viz_details,
    write_log,
)

SMALL = (
    f"{TINY},training.epochs:1,experiments.models:[mtaw,stamp],experiments.seeds:0,"
    "experiments.gammas:[],experiments.ablation:false"
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A project after the whole study, with its default models, seeds and values of γ."""
    project = new_project(tmp_path_factory.mktemp("study"))
    project.output = project.command("run", "--pipeline", "experiments", "--params", TINY)
    assert project.output.returncode == 0, project.output.stderr
    project.files = project.versions()[0]
    project.results = json.loads((project.files / "results.json").read_text())
    return project


@pytest.fixture
def trained(monkeypatch):
    """The names of the models that were trained with gradients, for their test."""
    names, refit = [], protocol.refit

    def counting(model, *arguments):
        names.extend([model.config.name] * bool(list(model.parameters())))
        return refit(model, *arguments)

    monkeypatch.setattr(protocol, "refit", counting)
    return names


def run(project, *overrides):
    return project.run(SMALL, *overrides, pipeline_names=["experiments"])


def table(study, name):
    return pd.read_csv(study.files / f"{name}.csv")


def test_it_writes_one_report_and_each_table_as_csv_and_latex(study):
    assert f"Report: {study.files / 'report.html'}" in study.output.stdout
    assert "Warning" not in study.output.stderr
    page = re.sub(r"(?s)<script>.*?</script>", "", (study.files / "report.html").read_text("utf-8"))
    assert not re.search(r"(src|href)=|\bnan\b", page)
    assert page.count("plotly-graph-div") == 3
    for name in TABLES:
        latex = (study.files / f"{name}.tex").read_text("ascii")
        assert len(table(study, name))
        assert r"\begin{tabular}" in latex
        assert not re.search(r"(?<!\\)[_%]|\bnan\b", latex)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="this test needs pdflatex")
def test_the_latex_compiles(study, tmp_path):
    tables = "".join((study.files / f"{name}.tex").read_text("ascii") for name in TABLES)
    preamble = r"\documentclass{article}\usepackage{booktabs}"
    (tmp_path / "all.tex").write_text(rf"{preamble}\begin{{document}}{tables}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, check=True)
    assert (tmp_path / "all.pdf").stat().st_size > 10_000


def test_table_2_has_one_seed_of_each_baseline_and_the_mean_of_three_for_mtaw(study):
    rows = table(study, "table_2_accuracy").set_index("model")
    seeds = dict.fromkeys(ExperimentsConfig().models, 1) | {"mtaw": 3, "mtaw_plus": 3}
    assert rows["seeds"].dropna().to_dict() == seeds
    ours = pd.Series(c["test"]["P@20"] for c in study.results["comparison"] if c["model"] == "mtaw")
    assert ours.nunique() > 1
    assert list(rows.loc["mtaw", ["P@20", "P@20 sd"]]) == pytest.approx([ours.mean(), ours.std()])
    best = rows.loc[[name for name in seeds if "mtaw" not in name], "P@20"].max()
    assert rows.loc[tables.OVER_ALL, "P@20"] == pytest.approx(100 * (ours.mean() / best - 1))
    assert rows["P@20 paper"].isna().all()  # this is not the paper's data


def test_the_tests_and_the_breakdowns_add_up_to_table_2(study):
    rows = table(study, "table_2_accuracy").set_index("model")
    tests = table(study, "table_2_significance")
    assert len(tests) == 15 * len(PAPER_METRICS)
    for test in tests.itertuples():
        lead = rows.loc["mtaw", test.metric] - rows.loc[test.against, test.metric]
        assert test.lead == pytest.approx(lead, abs=1e-9)
        assert test.p <= test.adjusted_p <= 1
    parts = table(study, "breakdown")
    new = parts[parts["group"] == "new"].pivot(index="model", columns="by", values="P@20")
    assert (new[tables.NEW_ITEMS_ONLY] >= new["kind of target"] - 1e-9).all()
    parts = parts[parts["by"] != tables.NEW_ITEMS_ONLY]
    assert parts["by"].nunique() == 3
    for (_, model), part in parts.groupby(["by", "model"]):
        mean = part["MRR@20"] @ part["examples"] / study.results["data"]["test_examples"]
        assert mean == pytest.approx(rows.loc[model, "MRR@20"])


def test_the_breakdowns_groups_are_those_of_the_predictions(study):
    rows = pd.read_parquet(study.files / "test_predictions.parquet").query("model == 'popular'")
    sizes = table(study, "breakdown").query("model == 'popular'").set_index("group")["examples"]
    assert sizes["repeated"] == sum(row.target in list(row.prefix) for row in rows.itertuples())
    assert sizes["2 to 3"] == rows["prefix"].map(len).between(2, 3).sum()
    assert sizes["top 1%"] == (rows["target"] == rows["items"].iloc[0][0]).sum()


def test_the_sweep_and_the_ablation_change_only_their_own_setting(study):
    assert table(study, "figure_2_gamma")[["gamma", "seeds"]].to_numpy().tolist() == [
        [gamma, 3] for gamma in (0, 2, 4, 6, 8, 10)
    ]
    plain = [cell for cell in study.results["comparison"] if cell["model"] == "mtaw"]
    same_gamma = [cell for cell in study.results["gamma"] if cell["gamma"] == 2]
    assert [cell["file"] for cell in same_gamma] == [cell["file"] for cell in plain]
    for whole, without in zip(plain, study.results["ablation"], strict=True):
        assert without["recipe"]["model"] == whole["recipe"]["model"] | {"enhance_interests": False}
        assert without["test"] != whole["test"]


def test_viz_shows_a_node_for_each_model_and_previews_the_results(study):
    nodes = viz_details(study)
    assert {f"study_{name}" for name in (*MODELS, "own_models")} <= nodes.keys()
    for name, kind in [("table_2_accuracy_csv", "TablePreview"), ("gamma_chart", "PlotlyPreview")]:
        assert nodes[name].preview_type == kind


def test_a_cell_gives_what_a_single_run_gives_and_leaves_that_run_the_latest(project):
    single = project.run(SMALL, "model.name:stamp").load("metrics")["test"]
    catalog = run(project)
    assert catalog.load("study_metrics")["test"].items() >= single.items()
    assert catalog.load("metrics")["test"] == single


def test_a_cell_is_reused_only_with_the_same_data_and_settings(project, log, trained):
    for seed, override, expected in [
        (0, "", ["mtaw", "stamp"]),
        (0, "run.name:other,experiments.cell_minutes:20", []),
        (0, "recipes.stamp.training.learning_rate:0.0123", ["stamp"]),
        (0, "experiments.seeds:[0,1]", ["mtaw"]),
        (0, "sessions.test_share:0.2", ["mtaw", "stamp"]),
        (1, "", ["mtaw", "stamp"]),
    ]:
        write_log(log, log_rows(random_sessions(seed, 80, items=20)))
        trained.clear()
        run(project, f"data.path:{log}", override)
        assert trained == expected


def test_one_failure_loses_no_other_result_and_is_tried_again(project, trained, monkeypatch):
    def fail(*_):
        raise MemoryError("<b>no room")

    with monkeypatch.context() as patch:
        patch.setattr("mtaw.models.mtaw.MTAW.embed", fail)
        with pytest.raises(UserError, match=r"mtaw \(seed 0, γ=2\) failed: MemoryError"):
            run(project, "experiments.gammas:2,experiments.ablation:true")
    catalog = project.catalog(SMALL)
    assert set(catalog.load("study_metrics")["test"]) == {"stamp", *BASELINES}
    assert "<td>mtaw (failed)</td>" in catalog.load("study_report")
    assert "&lt;b&gt;no room" in catalog.load("study_report")

    catalog = run(project, "experiments.gammas:2,experiments.ablation:true")
    assert trained == ["stamp", "mtaw", "mtaw", "mtaw"]
    assert "failed" not in re.sub(r"(?s)<script>.*?</script>", "", catalog.load("study_report"))
    assert len(project.versions()) == 1


def test_a_cell_that_runs_out_of_time_is_marked_and_not_reused_with_more(project):
    longer = "experiments.models:stamp,training.epochs:3,training.patience:3"
    cut = run(project, longer, "experiments.cell_minutes:1e-9")
    assert [(c["cap"], len(c["epochs"])) for c in cut.load("stamp_cells")] == [("time", 1)]
    assert "<td>stamp ‡</td>" in cut.load("study_report")
    assert "<td>popular</td>" in cut.load("study_report")
    assert len(run(project, longer).load("stamp_cells")[0]["epochs"]) == 3


def test_a_study_may_have_no_trained_model(project):
    catalog = project.run(TINY_LOG, "experiments.models:vsknn", pipeline_names=["experiments"])
    assert list(catalog.load("table_2_accuracy_csv")["model"]) == ["vsknn", *BASELINES]
    assert "was not run" in catalog.load("table_3_efficiency_latex")


def test_the_study_needs_a_command_of_its_own(project):
    with pytest.raises(UserError, match="command of their own"):
        project.run(SMALL, pipeline_names=["training", "experiments"])


def test_the_papers_figures_stand_beside_ours_on_its_data_alone():
    tmall = {"train_examples": 351_268, "test_examples": 25_898, "items": 40_727}
    assert paper.published_for(tmall | {"train_examples": 300_000}) == {}
    published = paper.published_for(tmall)
    cells = [
        {
            "model": name,
            "cap": None,
            "loss": "bpr",
            "test": dict.fromkeys(PAPER_METRICS, 40 + 4 * (name == "mtaw")),
        }
        for name in published["accuracy"]
    ]
    accuracy = tables.accuracy({"subject": "mtaw", "published": published, "comparison": cells})
    tests = pd.DataFrame(
        {"metric": PAPER_METRICS, "lead": [4, 4, 4, -1], "adjusted_p": [0, 1, 0, 0]}
    )
    *_, mtaw, improvement, _ = (
        list(r.values()) for r in typesetting.accuracy(accuracy, tests, "mtaw").rows
    )
    assert mtaw[1:] == ["bpr", "44.00† (31.67)", "44.00 (18.90)", "44.00† (37.17)", "44.00 (19.14)"]
    # The paper's own improvement row, which checks our copy of its table.
    assert improvement[2:] == [f"10.00 ({gain})" for gain in (13.03, 25.33, 11.22, 24.12)]
