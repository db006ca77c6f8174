"""Nothing lost, nothing stale."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from kedro.io import DatasetError

from mtaw.data.examples import Examples
from mtaw.files import atomic_write, file_digest
from mtaw.project.versions import RunVersions
from tests.helpers import (
    CHECKOUT,
    KEDRO,
    TINY,
    fit_model,
    log_rows,
    random_sessions,
    recipe_for,
    write_log,
)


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
    assert [Path(second.config_resolver.config["report"]["filepath"]).parent] == project.versions()[
        1:
    ]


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


def test_a_version_is_joined_only_for_nodes_that_no_other_process_is_running(tmp_path):
    versions, record = RunVersions(tmp_path, "name"), ({"kind": "training"}, {})
    first = versions.start(["a", "b"], *record)
    assert not versions.open(first.name, ["c", "b"], *record)
    assert not versions.delete(first.name)
    versions.open(first.name, ["c"], *record).close()
    first.close()
    assert versions.open(first.name, ["b"], *record).folder == first.folder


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
    assert len({file_digest(p) for p in project.folder.glob("data/*/*/2*/model.safetensors")}) == 1
    assert not list(project.folder.glob("data/*/*/*/*checkpoint*"))


def test_nothing_that_other_code_made_is_resumed_or_reused(tmp_path):
    shutil.copytree(CHECKOUT / "src", copy := tmp_path / "src", ignore=lambda *_: ["__pycache__"])
    code = """from mtaw.reranking.candidates import _fill
from mtaw.project.parameters import parse_parameters
from mtaw.study.cells import Examples, Recipe, Store, protocol
examples, recipe = Examples.from_sessions([[0, 1]]), Recipe({"name": "mtaw"})
trainer = protocol.Trainer.from_recipe(protocol.build_model(recipe.model, 2), examples, recipe)
print(parse_parameters({}).digests("training")["code"], trainer._fingerprint(""),
      _fill.__qualname__, Store(None, 2, examples, examples).key(recipe))"""

    def keys():
        command, path = [sys.executable, "-c", code], {"PYTHONPATH": str(copy)}
        return subprocess.check_output(command, env=os.environ | path, text=True).split()

    before = keys()
    for name in ("training/objectives.py", "reranking/tally.py"):
        (copy / "mtaw" / name).write_text((copy / "mtaw" / name).read_text("utf-8") + "# edited")
    assert len(before) == 4
    assert not set(before) & set(keys())


def test_a_run_resumes_on_other_hardware(project):
    project.run(TINY, to_nodes=["choose_epochs_on_validation"])
    project.run(TINY, "training.device:cpu,training.precision:float32", pipeline_names=["sessions"])
    assert len(project.versions()) == 1


@pytest.mark.parametrize("place", [0.01, 0.5, 0.999])
def test_a_damaged_checkpoint_is_told_and_never_resumed(tmp_path, caplog, place):
    recipe = recipe_for(dimension=8)
    arguments = (
        recipe,
        20,
        Examples.from_sessions(random_sessions(0, 50, 20)),
        2,
        tmp_path / "saved",
    )
    sound = fit_model(*arguments).state_dict()
    content = bytearray((tmp_path / "saved").read_bytes())
    content[int(place * len(content))] ^= 1
    (tmp_path / "saved").write_bytes(content)
    torch.testing.assert_close(fit_model(*arguments).state_dict(), sound, atol=0, rtol=0)
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("kilobytes", [20, 200])
def test_no_room_on_the_disk_is_not_blamed_on_the_log(project, log, kilobytes):
    write_log(log, log_rows(random_sessions(0, 500, items=900)))
    result = subprocess.run(
        [*KEDRO, "run", "--params", f"data.path:{log},model.name:mtaw"],
        cwd=project.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000 * kilobytes,) * 2),
    )
    assert "Error: The disk is full" in result.stderr
    assert "Traceback" not in result.stderr


def test_ctrl_c_during_a_query_gives_the_usual_message(project):
    code = """from mtaw import __main__
from mtaw.data.engines import engine
from mtaw.data.preparation import sessions
import os, signal, threading
def endless(*_):
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    engine.current().rows("SELECT sum(hash(range)) FROM range(10000000000000)")
signal.signal(signal.SIGINT, signal.default_int_handler)
sessions.clean_events = endless
__main__.main(["run"])"""
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=project.folder, capture_output=True, text=True, timeout=99
    )
    assert result.stderr.endswith("Error: Interrupted. The same command resumes this run.\n")
    assert "Traceback" not in result.stderr
