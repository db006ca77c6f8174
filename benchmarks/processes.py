"""What a whole process costs."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def measure(command: list[str], folder: Path, **environment: str) -> tuple[Cost, str]:
    """Also returns its last line of output. Its peak memory starts at this process's own."""
    start = time.perf_counter()
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        settings = os.environ | environment
        with subprocess.Popen(
            command, cwd=folder, env=settings, stdout=output, stderr=errors
        ) as run:
            _, status, usage = os.wait4(run.pid, 0)
        seconds = time.perf_counter() - start
        for stream in (output, errors):
            stream.seek(0)
        if status:
            sys.exit(errors.read() or f"{command} ended with status {status}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(seconds, peak_bytes / 1e9), "".join(output.readlines()[-1:])
