"""Parts of a pipeline, other runners, and nodes as processes of their own."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from kedro.framework.project import pipelines
from kedro.pipeline import Node, Pipeline
from kedro.runner import ThreadRunner

from mtaw.errors import UserError
from mtaw.files import file_digest
from mtaw.pipeline_registry import register_pipelines
from mtaw.project.kinds import KINDS
from tests.helpers import KEDRO, TINY, TINY_LOG, shop_rows, update, write_log


def files_of(project, version):
    paths = project.folder.glob(f"data/*/default/{version.name}/**/*")
    return {path.name: file_digest(path) for path in paths if path.is_file()}


def is_finished(version):
    return json.loads((version / "run.json").read_text())["finished"]


def test_each_kind_of_run_has_a_pipeline_that_makes_its_result():
    for name, kind in KINDS.items():
        assert kind.result in register_pipelines()[name].all_outputs()


@pytest.mark.parametrize(
    ("part", "finishes"),
    [
        (["--from-nodes", "rank_catalogue"], True),
        (["--nodes", "evaluation.write_report"], False),
        (["--tags", "evaluation"], False),
    ],
)
def test_a_part_runs_after_a_finished_run_into_a_new_version(project, part, finishes):
    project.run(TINY, "model.name:stamp")
    before = files_of(project, first := project.versions()[0])
    result = project.command("run", "--params", f"{TINY},model.name:stamp", *part)
    assert result.returncode == 0, result.stderr
    assert "Training" not in result.stderr.replace("Training stamp", "", finishes)
    _, second = project.versions()
    assert files_of(project, first) == before
    assert files_of(project, second)["metrics.json"] == before["metrics.json"]
    assert (second / "report.html").exists()
    assert is_finished(second) == finishes
    assert project.latest.resolve().parent.name == (second if finishes else first).name


def test_a_part_takes_over_only_the_files_that_its_changed_settings_leave_valid(project):
    project.run(TINY)
    with pytest.raises(UserError, match="had other settings under loss"):
        project.run(TINY, "loss.gamma:6", from_nodes=["rank_catalogue"])
    for other in ("sessions.test_share:0.3", "data.simulation.seed:1"):
        with pytest.raises(UserError, match=r"had other (settings under sessions|data)"):
            project.run(TINY, other, tags=["training"])
    assert len(project.versions()) == 1
    project.run(TINY, "loss.gamma:6", node_names=["fit_baselines"])
    assert "model.safetensors" not in files_of(project, project.versions()[1])
    in_parts = project.run(TINY, "loss.gamma:6", from_nodes=["choose_epochs_on_validation"])
    assert len(project.versions()) == 2
    assert (
        in_parts.load("metrics")["test"]
        == project.run(TINY, "loss.gamma:6").load("metrics")["test"]
    )


def test_testing_an_older_model_again_does_not_undo_its_update(project, log, capsys):
    settings = f"model.name:sequential_rules,data.path:{write_log(log, shop_rows(0, 300))}"
    project.run(settings)
    update(project, shop_rows(1, 100, first=300))
    updated = project.latest.resolve()
    project.run(settings, from_nodes=["rank_catalogue"])
    assert project.latest.resolve() == updated != project.model_folder()
    command = re.search(r"To switch: mtaw (.*)", capsys.readouterr().out)[1]
    assert project.mtaw(*command.split()).returncode == 0
    assert project.latest.resolve() == project.model_folder()


def test_parallel_runner_finishes_with_the_same_result(project):
    result = project.command("run", "--runner", "ParallelRunner", "--params", TINY)
    assert result.returncode == 0, result.stderr
    assert "Model folder: " in result.stdout
    assert project.metrics()["test"] == project.run(TINY).load("metrics")["test"]
    assert not list(project.folder.glob("data/*/*/*/.scratch"))


def test_thread_runner_gives_the_seeded_study(project):
    study = f"{TINY},experiments.models:[mtaw,narm,stamp,sasrec]"
    study += ",experiments.seeds:0,experiments.gammas:[]"
    options = {"pipeline_names": ["experiments"]}
    threaded = project.run(study, runner=ThreadRunner(4), **options).load("study_metrics")["test"]
    (project.folder / "data/06_models/.cells").rename(project.folder / "unused")
    assert project.run(study, **options).load("study_metrics")["test"] == threaded


def test_nodes_run_as_overlapping_processes_of_one_run(project):
    """Each group's nodes start together, as under Airflow. Lone nodes run in this process."""
    settings = f"{TINY_LOG},model.name:sequential_rules"
    expected = project.run(settings).load("metrics")["test"]

    def run_alone(node):
        command = [*KEDRO, "run", "--params", settings, "--nodes", node.name]
        result = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    for group in register_pipelines()["__default__"].grouped_nodes:
        if len(group) == 1:
            project.run(settings, node_names=[group[0].name])
        else:
            with ThreadPoolExecutor(len(group)) as pool:
                list(pool.map(run_alone, group))
    _, second = project.versions()
    assert is_finished(second)
    assert project.latest.resolve().parent.name == second.name
    assert project.metrics()["test"] == expected


def test_a_users_own_node_has_its_own_parameters_and_a_file_in_the_version(project, monkeypatch):
    def first_items(vocabulary, count):
        return vocabulary.local().order("item_index").limit(count).df()

    own = Pipeline([Node(first_items, ["vocabulary", "params:mine.count"], "first_items")])
    ours = register_pipelines()
    monkeypatch.setattr(
        "mtaw.pipeline_registry.register_pipelines", lambda: ours | {"mine": ours["sessions"] + own}
    )
    (project.folder / "conf/local/parameters.yml").write_text("mine: {count: 3}")
    entry = {"type": "pandas.CSVDataset", "filepath": "data/08_reporting/${globals:run}/first.csv"}
    project.replace_in_catalog(first_items=entry)
    assert len(project.run(TINY_LOG, pipeline_names=["mine"]).load("first_items")) == 3
    assert (project.versions()[0] / "first.csv").exists()
    assert "mine" in pipelines
