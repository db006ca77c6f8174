import json

import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

from mtaw.__main__ import main
from tests.helpers import STORED_FOLDER, TINY, random_sessions


def export(folder, file):
    return CliRunner().invoke(main, ["export", str(folder), str(file)])


def test_onnxruntime_gives_the_same_top_20(project, tmp_path):
    recommender = project.run(TINY, "model.name:mtaw").load("recommender")
    result = export(project.model_folder(), tmp_path / "mtaw.onnx")
    assert result.exit_code == 0, result.exception
    assert b"onnx_export.py" not in (tmp_path / "mtaw.onnx").read_bytes()
    runtime = onnxruntime.InferenceSession(tmp_path / "mtaw.onnx")
    ids = json.loads(runtime.get_modelmeta().custom_metadata_map["item_ids"])
    for sessions in ([[3]], random_sessions(0, 50, len(ids), longest=35)):
        lengths = np.array([len(session) for session in sessions])
        items = np.array([session + [-1] * (max(lengths) - len(session)) for session in sessions])
        (scores,) = runtime.run(None, {"items": items, "lengths": lengths})
        lists = recommender.recommend([[ids[item] for item in session] for session in sessions])
        for row, pairs in zip(scores, lists, strict=True):
            assert [ids[item] for item in np.argsort(-row)[:20]] == list(dict(pairs))


@pytest.mark.parametrize(("file", "message"), [("a.onnx", "model.name:mtaw"), ("a.csv", ".onnx")])
def test_another_model_or_file_is_refused(tmp_path, file, message):
    result = export(STORED_FOLDER, tmp_path / file)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert message in result.output
