"""`mtaw serve`, on this machine's loopback."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from mtaw import Recommender
from tests.helpers import (
    STORED_FOLDER,
    browser_page,
)

SERVE = [sys.executable, "-m", "mtaw", "serve"]
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def serving(folder):
    with subprocess.Popen(
        [*SERVE, folder, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            matches = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in run.stderr)
            url = next(filter(None, matches))[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client
        finally:
            run.terminate()


@pytest.fixture(scope="module")
def server():
    with serving(STORED_FOLDER) as client:
        yield client


def measured(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_questions_asked_at_once_each_get_the_list_that_python_gives(server):
    recommender = Recommender.load(STORED_FOLDER)
    options = [{}, {"k": 3}, {"exclude_seen": True}, {"allow": ["a", "=1+1"]}, {"block": ["b"]}]
    sessions = [["a"], ["b", "<script>", 5], [], list("abcdefg")]
    questions = [(session, option) for session in sessions for option in options] * 3

    def ask(question):
        return server.post("/recommend", json={"session": question[0], **question[1]}).json()

    with ThreadPoolExecutor(8) as pool:
        for (session, option), answer in zip(questions, pool.map(ask, questions), strict=True):
            (pairs,) = recommender.recommend([session], **option)
            assert answer == {
                "items": list(dict(pairs)),
                "scores": pytest.approx(list(dict(pairs).values()), abs=1e-4),
                "unknown_items": pairs.unknown_items,
                "is_fallback": pairs.is_fallback,
            }


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{}", 422, "session"),
        ("{", 422, "JSON"),
        ('{"session": "a"}', 422, "list"),
        ('{"session": [NaN]}', 422, "string"),
        ('{"session": [true]}', 422, "string"),
        ('{"session": [], "k": 1001}', 422, "1000"),
        ('{"session": [], "blok": ["a"]}', 422, "blok"),
        pytest.param(f'{{"session": {[1] * 1001}}}', 422, "1000", id="long session"),
        pytest.param(f'{{"session": [], "allow": {[1] * 100_001}}}', 422, "100000", id="long list"),
        pytest.param(" " * 2_000_001, 413, "Large", id="large body"),
    ],
)
def test_a_bad_request_is_refused_briefly_with_its_cause(server, body, status, cause):
    headers = {"Content-Type": "application/json"}
    for content in (body, iter([body.encode()])):  # with its length, and in chunks
        response = server.post("/recommend", content=content, headers=headers)
        assert (response.status_code, len(response.text) < 1000) == (status, True)
        assert cause in response.text


def test_it_has_a_health_check_docs_and_metrics(server):
    assert server.get("/health").json()["status"] == "ok"
    assert "/recommend" in server.get("/openapi.json").json()["paths"]
    assert "https://" not in server.get("/docs").text
    before = measured(server)
    server.post("/recommend", json={"session": ["?", "??"]})
    after = measured(server)
    names = "mtaw_unknown_items_total", "mtaw_fallbacks_total", "mtaw_recommend_seconds_count"
    assert [after[name,] - before[name,] for name in names] == [2, 1, 1]


def test_it_switches_models_under_load_and_keeps_the_old_one_if_the_new_is_bad(
    finished_project, tmp_path
):
    link, bad = tmp_path / "current", shutil.copytree(STORED_FOLDER, tmp_path / "bad")
    (bad / "model.safetensors").write_bytes(b"cut short")
    link.symlink_to(STORED_FOLDER)
    done, answers = threading.Event(), []

    def point_at(folder):
        (tmp_path / "next").symlink_to(folder)
        os.replace(tmp_path / "next", link)  # noqa: PTH105

    def keep_asking():
        while not done.is_set() or not answers or answers[-1] == ["SKU-0001"]:
            response = client.post("/recommend", json={"session": ["a", "SKU-0001"]})
            answers.append(response.raise_for_status().json()["unknown_items"])

    with serving(link) as client, ThreadPoolExecutor() as pool:
        first, asking = client.get("/health").json()["id"], pool.submit(keep_asking)
        point_at(bad)
        refusal, health = client.post("/reload"), client.get("/health").json()
        point_at(finished_project.model_folder())  # with no call to /reload
        for _ in range(600):
            if client.get("/health").json()["id"] != first:
                break
            time.sleep(0.1)
        else:
            answers.append(None)
        done.set()
        asking.result(timeout=60)
        assert measured(client)["mtaw_reloads_total", "loaded"] == 1
    assert (refusal.status_code, health["id"]) == (409, first)
    assert "model.safetensors does not match" in health["reload_error"]
    assert (answers[0], answers[-1]) == (["SKU-0001"], ["a"])


def test_it_does_not_start_on_a_bad_folder(tmp_path):
    result = subprocess.run([*SERVE, tmp_path], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "no manifest.json" in result.stderr


def test_a_person_builds_a_session_in_a_browser(server):
    recommender, requested, problems = Recommender.load(STORED_FOLDER), [], []

    def shows(session, **options):
        expect(page.locator("#session .item")).to_have_text(session)
        (pairs,) = recommender.recommend([session], **options)
        expect(page.locator("#recommended .item")).to_have_text(list(dict(pairs)))
        return pairs[0][0]

    with browser_page() as page:
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(str(server.base_url))
        shows([])
        page.get_by_label("Search by id").fill("<IMG")
        expect(page.locator("#items .item")).to_have_text([MARKUP])
        page.locator("#items button").click()
        best = shows([MARKUP])
        page.locator("#recommended button").first.click()
        shows([MARKUP, best])
        shares = [f"{share:.0%}" for share in recommender.attention([MARKUP, best])]
        expect(page.locator("#session .figure")).to_have_text(shares)
        page.get_by_label("Leave out items already seen").check()
        shows([MARKUP, best], exclude_seen=True)
        page.locator("#session button").first.click()
        shows([best], exclude_seen=True)
        assert page.locator("img").count() == 0
    assert problems == []
    assert all(url.startswith(str(server.base_url)) for url in requested)
