"""The package as pip installs it, used in an empty folder. It borrows the tests' dependencies."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import (
    CHECKOUT,
    TINY,
)

PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    clone, target = tmp_path / "clone", tmp_path / "site"
    for name in ("src", "conf"):
        leave_out = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(CHECKOUT / name, clone / name, ignore=leave_out)
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, clone)
    (clone / "conf" / "local" / "parameters.yml").write_text("password: secret")
    if request.param == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "-w", tmp_path, clone], check=True)
        (source,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
            subprocess.run([*git, *command], cwd=clone, check=True, capture_output=True)
        source = f"git+{clone.as_uri()}"
    subprocess.run([*PIP, "install", "--no-deps", "--target", target, source], check=True)
    shutil.rmtree(clone)
    return target


def test_mtaw_run_works_in_an_empty_folder(installed, tmp_path):
    (empty := tmp_path / "empty").mkdir()

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        return subprocess.run(command, cwd=empty, env=environment, capture_output=True, text=True)

    def sources(package):
        files = (file.relative_to(package) for file in package.rglob("*.*"))
        return {
            file for file in files if file.parts[0] != "conf" and "__pycache__" not in file.parts
        }

    assert sources(installed / "mtaw") == sources(CHECKOUT / "src" / "mtaw")
    assert not list(installed.glob("mtaw/conf/local/*.yml"))
    code = "from mtaw.__main__ import CONF; print(CONF)"
    assert run(sys.executable, "-c", code).stdout.strip() == str(installed / "mtaw" / "conf")
    mtaw = installed / "bin" / "mtaw"
    result = run(mtaw, "run", "--params", TINY, "--params", "loss.gamma=6")
    assert f"Model folder: {empty}" in result.stdout, result.stderr
    assert "telemetry" not in result.stderr.lower()
    assert [path.name for path in empty.iterdir()] == ["data"]
    assert "This preset needs your copy" in run(mtaw, "run", "--env", "otto").stderr
