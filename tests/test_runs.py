"""Nothing lost, nothing stale."""

import json
import subprocess

import pytest
from kedro.io import DatasetError

from mtaw.errors import UserError
from mtaw.files import atomic_write, file_digest
from mtaw.runs import RunVersions
from tests.helpers import KEDRO, TINY, log_rows, random_sessions, write_log


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")

    def write_half():
        with atomic_write(path) as scratch:
            scratch.write_text("ne")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_second_run_becomes_a_new_version_and_changes_nothing_of_the_first(project):
    project.run(TINY)
    paths = project.folder.glob("data/*/default/**/*")
    files = {path: file_digest(path) for path in paths if path.is_file()}
    second = project.run(TINY)
    assert {path: file_digest(path) for path in files} == files
    assert [second["report"].filepath.parent] == project.versions()[1:]


def test_readers_get_the_latest_finished_version_and_cannot_write_to_it(project):
    project.run(TINY)
    catalog = project.run(TINY, "data.simulation.seed:1", pipeline_names=["sessions"])
    finished, _ = project.versions()
    assert catalog["vocabulary"].filepath.parent.name == finished.name
    with pytest.raises(DatasetError, match="read-only"):
        catalog.save("metrics", {})


def test_an_unfinished_run_is_taken_up_only_with_the_same_data_and_settings(project, tmp_path):
    log = tmp_path / "log.csv"
    for seed, gamma, versions in [(0, 2, 1), (0, 2, 1), (0, 6, 2), (1, 2, 3), (0, 2, 3)]:
        write_log(log, log_rows(random_sessions(seed, 5, items=9)))
        project.run(f"data.path:{log},loss.gamma:{gamma}", pipeline_names=["ingestion"])
        assert len(project.versions()) == versions


def test_a_version_that_is_being_written_is_not_taken_up(tmp_path):
    versions = RunVersions(tmp_path, "name")
    first, second = versions.open("training", "same", {}), versions.open("training", "same", {})
    assert first.folder != second.folder
    first.close(finished=False)
    assert versions.open("training", "same", {}).folder == first.folder


def test_part_of_the_pipeline_never_reads_another_versions_files(project):
    project.run(TINY)
    with pytest.raises(UserError, match="Run the whole pipeline"):
        project.run(TINY, "loss.gamma:6", from_nodes=["rank_catalogue"])


def test_a_killed_run_resumes_and_gives_the_result_of_an_unbroken_one(project):
    arguments = ["run", "--params", f"{TINY},training.epochs:8,training.patience:8"]
    with subprocess.Popen(
        [*KEDRO, *arguments], cwd=project.folder, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if "validation P@20" in line)
        process.kill()
    assert "Resuming after epoch" in project.command(*arguments).stderr
    project.command(*arguments)
    resumed, unbroken = project.versions()
    metrics = [json.loads((folder / "metrics.json").read_text()) for folder in (resumed, unbroken)]
    assert metrics[0]["test"] == metrics[1]["test"]
    assert len({file_digest(p) for p in project.folder.glob("data/*/*/*/model.safetensors")}) == 1
    assert not list(project.folder.glob("data/*/*/*/*checkpoint*"))
