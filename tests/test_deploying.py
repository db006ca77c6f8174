"""The Dockerfile's and the compose file's steps, run directly in a fresh environment."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import yaml

from tests.helpers import CHECKOUT, STORED_FOLDER
from tests.servers import serving

DOCKERFILE = (CHECKOUT / "Dockerfile").read_text()


def build(source, prefix, environment):
    """The first stage, with `prefix` for /opt/mtaw. Gives the entry point."""
    dockerfile, ignored = (
        DOCKERFILE.replace("/opt/mtaw", str(prefix)),
        ("__pycache__", "*.egg-info"),
    )
    allowed = re.findall(r"^!(.*)", (CHECKOUT / ".dockerignore").read_text(), re.M)
    source.mkdir()
    for step, text in re.findall(r"^(COPY|RUN) (.*)", dockerfile.split("\nFROM ")[1], re.M):
        words = shlex.split(text)
        if step == "RUN":
            command = [sys.executable if word == "python" else word for word in words]
            subprocess.run(command, cwd=source, env=environment, check=True)
            continue
        for name in words[:-1]:
            assert name in allowed
            if (CHECKOUT / name).is_dir():
                leave_out = shutil.ignore_patterns(*ignored, "local")
                shutil.copytree(CHECKOUT / name, source / words[-1], ignore=leave_out)
            else:
                shutil.copy(CHECKOUT / name, source / words[-1])
    shutil.rmtree(source)
    return json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.M)[1])


def test_the_serving_install_runs_the_compose_files_server(
    finished_project, converted, store, tmp_path
):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = build(tmp_path / "source", prefix := tmp_path / "env", environment)
    packages = {path.name for path in prefix.glob("lib/*/site-packages/*")}
    assert "mtaw" in packages
    assert packages.isdisjoint({"kedro", "kedro_viz", "torch", "pandas"})

    refusal = subprocess.run([*command, STORED_FOLDER], env=environment, capture_output=True)
    assert b"mtaw convert" in refusal.stderr
    assert b"Traceback" not in refusal.stderr

    with serving(converted, command=command, environment=environment) as server:
        assert len(server.ask(session=["a"])["items"]) == 20

    # A copy, as the volume is mounted elsewhere and its link must still resolve.
    shutil.copytree(finished_project.latest.parent, tmp_path / "models", symlinks=True)
    service = yaml.safe_load((CHECKOUT / "compose.yaml").read_text())["services"]["mtaw"]
    folder, *options = (word.replace("0.0.0.0", "127.0.0.1") for word in service["command"])
    (products := tmp_path / "products.csv").write_text("sku,title\nSKU-0001,Tent\nSKU-0002,Peg\n")
    options += ["--events", store.url, "--catalogue", products]
    settings = {"workers": 2, "key": "a-long-key", "command": command, "environment": environment}
    with serving(f"{tmp_path}{folder}", *options, **settings) as server:
        server.ask("/events", events=[{"session": "s", "item": "SKU-0001"}])
        answer = server.ask(session_id="s", titles=True, explain=True)
        assert (answer["items"], answer["titles"]["SKU-0002"]) == (["SKU-0002"], "Peg")
        _, *check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", DOCKERFILE, re.M)[1])
        check = [word.replace("8000", str(server.port)) for word in check]
        subprocess.run([sys.executable, *check], env={}, check=True)
