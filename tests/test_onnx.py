import json

import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

from mtaw.__main__ import main
from mtaw.errors import UserError
from mtaw.inference.export import export_stages
from mtaw.models.mtaw import MTAW
from mtaw.models.registry import build_model
from tests.helpers import (
    STORED_FOLDER,
    TINY,
    assert_same_lists,
    random_sessions,
)


def export(folder, file):
    return CliRunner().invoke(main, ["export", str(folder), str(file)])


def test_onnxruntime_gives_the_same_top_20(project, tmp_path):
    recommender = project.run(TINY, "model.name:mtaw").load("recommender")
    result = export(project.model_folder(), tmp_path / "mtaw.onnx")
    assert result.exit_code == 0, result.exception
    assert b"standalone.py" not in (tmp_path / "mtaw.onnx").read_bytes()
    runtime = onnxruntime.InferenceSession(tmp_path / "mtaw.onnx")
    ids = json.loads(runtime.get_modelmeta().custom_metadata_map["item_ids"])
    for sessions in ([[3]], random_sessions(0, 50, len(ids), longest=35)):
        lengths = np.array([len(session) for session in sessions])
        items = np.array([session + [-1] * (max(lengths) - len(session)) for session in sessions])
        (scores,) = runtime.run(None, {"items": items, "lengths": lengths})
        lists = recommender.recommend(
            [[ids[item] for item in session] for session in sessions], k=21
        )
        assert_same_lists(lists, [[ids[item] for item in np.argsort(-row)[:20]] for row in scores])


@pytest.mark.parametrize(("file", "message"), [("a.onnx", "model.name:mtaw"), ("a.csv", ".onnx")])
def test_another_model_or_file_is_refused(tmp_path, file, message):
    result = export(STORED_FOLDER, tmp_path / file)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert message in result.output


@pytest.mark.parametrize(
    "settings",
    [
        {"positions": "from_last", "dimension": 7, "window": 2, "scale": 40},
        {"positions": "from_first", "input_residual": False, "distance_bias": False},
        {"enhance_interests": False, "repeat_head": False, "window": 1},
    ],
)
@pytest.mark.parametrize("item_count", [2, 50])
def test_every_form_of_the_network_passes_the_exports_own_check(settings, item_count):
    graphs, weights = export_stages(build_model({"name": "mtaw_plus"} | settings, item_count))
    assert list(graphs) == ["retrieve", "attention", "encode", "rescore"]
    assert "items.ids.weight" in weights["retrieve"]


def test_an_export_that_differs_from_the_module_is_refused(monkeypatch):
    embed = MTAW.embed  # tracing takes a Python number for a constant
    monkeypatch.setattr(MTAW, "embed", lambda it, x: embed(it, x) + 0.1 * max(x.lengths.tolist()))
    with pytest.raises(UserError, match="does not give the model's own scores"):
        export_stages(build_model({"name": "mtaw"}, 50))
