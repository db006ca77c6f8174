"""`kedro viz`, in a browser."""

import os
import re
import signal
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from mtaw.pipeline_registry import register_pipelines
from tests.helpers import KEDRO, browser_page, viz_details

STAGES = ["ingestion", "sessions", "augmentation", "training", "evaluation", "delivery"]


@pytest.fixture(scope="module")
def viz(finished_project):
    command = [*KEDRO, "viz", "run", "--no-browser", "--port", "24141"]  # or the next free one
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        command, cwd=finished_project.folder, start_new_session=True, **options
    ) as server:
        try:
            output = ""
            while not (address := re.search(r"running at\s+(http://[\d.:]+)", output)):
                line = server.stdout.readline()
                assert line, output
                output += line
            yield address[1]
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.mark.parametrize("pipeline", register_pipelines())
def test_every_pipeline_has_its_layers(viz, pipeline):
    layers = httpx.get(f"{viz}/api/pipelines/{pipeline}").json()["layers"]
    assert layers.index("raw") < layers.index("intermediate")  # a cycle would leave none


def test_it_opens_on_the_stages_in_order_and_finds_the_gamma_of_the_previewed_run(viz):
    with browser_page(viewport={"width": 1500, "height": 1100}) as page:
        page.route(lambda url: not url.startswith(viz), lambda route: route.abort())
        page.goto(viz)
        boxes = page.locator(".pipeline-node--modularPipeline")
        expect(boxes).to_have_count(len(STAGES), timeout=30_000)
        expect(page.locator(".pipeline-node--task")).to_have_count(0)
        page.wait_for_timeout(1500)  # the boxes glide into place
        from_the_top = sorted(boxes.all(), key=lambda box: box.bounding_box()["y"])
        assert [box.locator("text").first.text_content() for box in from_the_top] == STAGES
        page.get_by_placeholder("Search").fill("gamma")
        expect(page.locator(".pipeline-sidebar")).to_contain_text(re.compile(r"loss\.gamma"))
    nodes = httpx.get(f"{viz}/api/main").json()["nodes"]
    (gamma,) = (node["id"] for node in nodes if node["name"].endswith("loss.gamma"))
    assert httpx.get(f"{viz}/api/nodes/{gamma}").json()["parameters"] == {"loss.gamma": 6}


def test_without_a_run_the_parameters_are_marked_as_defaults(project, monkeypatch):
    monkeypatch.setattr("sys.argv", ["kedro", "viz"])
    assert project.catalog().load("params:training")["(defaults)"] == "no run yet"


def test_it_previews_tables_and_charts(finished_project):
    details = viz_details(finished_project)
    for name, kind in [
        ("events", "TablePreview"),
        ("row_account", "JSONPreview"),
        ("test_predictions", "TablePreview"),
        ("learning_curves", "PlotlyPreview"),
        ("metrics", "JSONPreview"),
    ]:
        assert details[name].preview_type == kind
        assert details[name].preview
