"""The model folder, and recommendations from Python."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from mtaw import Recommender, UserError
from mtaw.artifacts.folder import convert
from mtaw.artifacts.manifest import CATALOGUE, GRAPHS, HISTORY, ITEMS, MANIFEST, SESSIONS, WEIGHTS
from tests.helpers import (
    STORED_FOLDER,
    items_of,
)


def test_a_run_prints_the_path_of_a_folder_that_describes_itself(finished_project, recommender):
    folder, manifest = finished_project.model_folder(), recommender.manifest
    assert f"Model folder: {folder}" in finished_project.first_run.stdout
    assert {file.name for file in folder.iterdir()} == {
        MANIFEST,
        WEIGHTS,
        ITEMS,
        HISTORY,
        CATALOGUE,
        *GRAPHS.values(),
    }
    assert manifest["metrics"]["test"] == finished_project.metrics()["test"]["mtaw_plus"]
    assert (manifest["format_version"], manifest["settings"]["loss"]["gamma"]) == (2, 6)
    assert str(finished_project.folder) not in (folder / MANIFEST).read_text()


def test_a_folder_of_format_1_opens_with_its_scores_and_without_kedro():
    expected = json.loads(STORED_FOLDER.with_suffix(".json").read_text("utf-8"))
    code = f"""import json, sys
sys.modules.update(dict.fromkeys(["kedro", "pydantic", "duckdb"]))
import mtaw
print(json.dumps(mtaw.Recommender.load(sys.argv[1]).recommend({expected["sessions"]}, k=5)))"""
    lists = json.loads(subprocess.check_output([sys.executable, "-c", code, STORED_FOLDER]))
    for pairs, stored in zip(lists, expected["lists"], strict=True):
        assert items_of(pairs) == items_of(stored)
        assert dict(pairs) == pytest.approx(dict(stored), abs=1e-4)


def test_a_converted_folder_of_format_1_gives_the_same_lists_without_torch(tmp_path):
    convert(STORED_FOLDER, tmp_path / "new")
    sessions = json.loads(STORED_FOLDER.with_suffix(".json").read_text("utf-8"))["sessions"]
    code = f"""import json, sys; sys.modules["torch"] = None
import mtaw
print(json.dumps(mtaw.Recommender.load(sys.argv[1]).recommend({sessions})))"""
    lists = json.loads(subprocess.check_output([sys.executable, "-c", code, tmp_path / "new"]))
    assert lists == json.loads(json.dumps(Recommender.load(STORED_FOLDER).recommend(sessions)))
    with pytest.raises(UserError, match="needs no converting"):
        convert(tmp_path / "new", tmp_path / "again")


def test_a_folder_is_served_without_torch_where_nothing_is_writable(finished_project, recommender):
    session = recommender.item_ids[:3]
    code = f"""import json, sys, tempfile
def refuse(*_, **__): raise PermissionError
tempfile.TemporaryFile = refuse  # how Numba tests a folder; root could write to any real one
sys.modules.update(dict.fromkeys(["torch", "kedro", "duckdb"]))
import mtaw, mtaw.server.api
from mtaw.reranking.candidates import _fill
assert _fill.stats.cache_path is None
served = mtaw.Recommender.load(sys.argv[1])
print(json.dumps([served.recommend([{session}])[0], served.attention({session})]))"""
    output = subprocess.check_output([sys.executable, "-c", code, finished_project.latest])
    pairs, attention = json.loads(output)
    assert list(map(tuple, pairs)) == recommender.recommend([session])[0]
    assert attention == recommender.attention(session)


@pytest.mark.parametrize("name", [MANIFEST, WEIGHTS, ITEMS, SESSIONS])
@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(b"[1]"),
        lambda file: file.write_bytes(file.read_bytes()[:-20]),
        lambda file: file.write_bytes(file.read_bytes().replace(b"2", b"3", 1)),
    ],
)
def test_a_damaged_folder_is_refused_by_the_files_name(tmp_path, name, damage):
    damage(shutil.copytree(STORED_FOLDER, tmp_path / "copy") / name)
    with pytest.raises(UserError, match=name):
        Recommender.load(tmp_path / "copy")


def test_a_newer_folder_and_a_missing_one_are_refused(tmp_path):
    (tmp_path / MANIFEST).write_text('{"format_version": 3}')
    with pytest.raises(UserError, match="from a newer mtaw"):
        Recommender.load(tmp_path)
    with pytest.raises(UserError, match="no such folder"):
        Recommender.load(tmp_path / "none")


@pytest.mark.parametrize("seed", range(8))
def test_filters_come_before_the_shortlist_and_leave_k_items_where_k_exist(recommender, seed):
    random, ids = np.random.default_rng(seed), recommender.item_ids
    allow, block = (random.choice(ids, size).tolist() for size in (4 * seed**2, 5 * seed))
    sessions = [random.choice(ids, size).tolist() for size in (0, 1, 5, 200)]
    lists = recommender.recommend(sessions, 25, allow=allow, block=block, exclude_seen=True)
    for session, pairs in zip(sessions, lists, strict=True):
        left = set(allow) - set(block) - set(session)
        assert len(left.intersection(items_of(pairs))) == len(pairs) == min(25, len(left))


def test_a_sessions_unknown_items_are_reported_and_are_candidates(recommender):
    a, b = recommender.item_ids[:2]
    (pairs,) = recommender.recommend([["?", a, 7, "?", b]])
    assert (pairs.unknown_items, pairs.is_fallback) == (["?", "7"], False)
    assert {"?", "7"} <= {*items_of(pairs)}
    assert "?" not in items_of(recommender.recommend([["?", a, 7, "?", b]], block=["?"])[0])
    only_unknown, on_one = recommender.recommend([["?", "!"], [a, "?"]])
    assert "?" in items_of(only_unknown)
    assert {"!", "?"}.isdisjoint(items_of(on_one))  # one is another's, and one is being viewed


def test_a_session_with_no_known_item_gets_the_popular_ones(finished_project, recommender):
    items = json.loads((finished_project.latest / ITEMS).read_text())
    popular = [items["ids"][n] for n in np.argsort(-np.array(items["clicks"]), kind="stable")[:20]]
    lists = recommender.recommend([[], recommender.item_ids[:1], ["?"]])
    assert [pairs.is_fallback for pairs in lists] == [True, False, True]
    assert items_of(lists[0]) == items_of(lists[2]) == popular
    assert recommender.recommend([]) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sessions": ["a", "b"]}, "A session must be a list"),
        ({"sessions": None}, "sessions must be a list"),
        ({"sessions": [[1.0]]}, "text or a whole number"),
        ({"sessions": [["a"] * 1001]}, "1,000 clicks"),
        ({"sessions": [["a"]], "k": 0}, "from 1 to 1,000"),
        ({"sessions": [["a"]], "k": 10**9}, "from 1 to 1,000"),
        ({"sessions": [[{"sku": "a"}]]}, "no key 'sku'"),
        ({"sessions": [[{"item": "a", "time": 1.7e12}]]}, "not milliseconds"),
        ({"sessions": [["a"]], "histories": [["a"], ["b"]]}, "1 sessions, but 2 histories"),
        ({"sessions": [["a"]], "histories": ["a"]}, "A history must be a list"),
        ({"sessions": [["a"]], "where": {"colour": "red"}}, "no attribute 'colour'"),
        ({"sessions": [["a"]], "where": {"price": object()}}, "plain values"),
        ({"sessions": [["a"]], "at_most": {"colour": 1}}, "no attribute 'colour'"),
        ({"sessions": [["a"]], "at_most": {"brand": 0}}, "from 1 to"),
        ({"sessions": [["a"]], "block": "a"}, "block must be a list"),
    ],
)
def test_a_bad_request_is_explained(recommender, arguments, message):
    with pytest.raises(UserError, match=message):
        recommender.recommend(**arguments)


def test_attention_is_shared_among_the_clicks_that_the_model_reads(recommender):
    shares = np.array(recommender.attention([*recommender.item_ids[:45], "?"]))
    assert shares.sum() == pytest.approx(1)
    assert (shares > 0).tolist() == [False] * 5 + [True] * 40 + [False]
