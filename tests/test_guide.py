"""The commands of docs/guide.md, as one shell script."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from mtaw.data.config import SimulationConfig
from mtaw.data.simulation import simulate_shop
from tests.helpers import CHECKOUT


@pytest.mark.skipif(not shutil.which("curl"), reason="this test needs curl")
def test_the_guide_leads_from_an_export_to_an_updated_live_site(tmp_path):
    log, products = simulate_shop(SimulationConfig(sessions=700, items=120))
    log["timestamp"] += (
        pd.Timestamp.now("UTC").tz_localize(None).floor("D") - log["timestamp"].max()
    )
    log.to_csv(tmp_path / "clicks.csv", index=False)
    for name in ("products.csv", "new_products.csv"):
        products.to_csv(tmp_path / name, index=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    blocks = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/guide.md").read_text("utf-8"), re.S)
    script = "trap 'kill $!' EXIT\n" + "".join(blocks).replace("8000", port)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "no_proxy": "localhost"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    answers = [json.JSONDecoder().raw_decode(result.stdout, found.start())[0]
               for found in re.finditer(r'\{"items"', result.stdout)]  # fmt: skip
    assert [len(answer["items"]) for answer in answers] == [8, 4, 3]
    assert not answers[0]["is_fallback"]
    assert len(list(tmp_path.glob("data/06_models/shop/*/recommender"))) == 2


def test_every_link_between_the_pages_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)
