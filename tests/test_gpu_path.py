import subprocess
import sys

import pytest
import torch

from benchmarks.gpu_checks import CHECKS
from tests.helpers import (
    CHECKOUT,
    prefixes_and_targets,
    random_sessions,
    write_split,
)

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("check", CHECKS)
def test_the_gpus_code(check, device, tmp_path):
    CHECKS[check](device, tmp_path)


def test_the_gpu_command_runs_without_kedro_pydantic_or_duckdb(tmp_path):
    sessions = random_sessions(0, 100, items=30)
    write_split(tmp_path, all_train_seq=sessions, test=prefixes_and_targets(sessions[:3]))
    code = """import sys
for name in ("kedro", "pydantic", "duckdb", "pyarrow", "pandas", "onnx", "onnxruntime"):
    sys.modules[name] = None
from benchmarks import gpu
gpu.CHECKS = dict(list(gpu.CHECKS.items())[:2])
gpu.main()"""
    command = [sys.executable, "-c", code, tmp_path, "--device=cpu", "--epochs=1"]
    output = subprocess.check_output(command, cwd=CHECKOUT, text=True)
    assert output.count("passed: ") == 2
    assert output.count("epoch 1: ") == 3
