"""Servers that tests start on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

SERVE = [sys.executable, "-m", "mtaw", "serve"]


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Server(httpx.Client):
    """Each request has a new connection, so that any worker may answer it."""

    def __init__(self, process, output, workers, key):
        self.process, self.output = process, output
        eventually(
            lambda: process.poll() is not None or self.log().count("startup complete") == workers
        )
        assert process.poll() is None, self.log()
        self.port = int(eventually(lambda: re.search(r"http://[\d.]+:(\d+)", self.log()))[1])
        headers = {"Connection": "close"} | ({"Authorization": f"Bearer {key}"} if key else {})
        url = f"http://127.0.0.1:{self.port}"
        super().__init__(base_url=url, headers=headers, trust_env=False, timeout=60)

    def log(self):
        return self.output.read_text()

    def ask(self, path="/recommend", **body):
        response = self.post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def health(self):
        return self.get("/health").raise_for_status().json()

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    def connect(self, first_bytes=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(first_bytes)
        return connection

    def workers(self):
        return list(map(int, re.findall(r"Started server process \[(\d+)", self.log())))

    @contextmanager
    def only(self, worker):
        """Pause the other workers, so that this one answers."""
        others = set(self.workers()) - {worker}
        for other in others:
            os.kill(other, signal.SIGSTOP)
        try:
            yield
        finally:
            for other in others:
                os.kill(other, signal.SIGCONT)


@contextmanager
def serving(folder, *options, workers=1, key="", command=SERVE, cwd=None, environment=None):
    with TemporaryDirectory() as scratch, (output := Path(scratch, "output")).open("w") as file:
        process = subprocess.Popen(
            [*command, folder, "--port", "0", "--workers", str(workers), *options],
            cwd=cwd or scratch,
            env=(environment or os.environ) | {"MTAW_API_KEY": key, "MTAW_EVENTS": ""},
            stderr=file,
            start_new_session=True,
        )
        try:
            with Server(process, output, workers, key) as server:
                yield server
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


class Store:
    """A Valkey or Redis server that keeps its data in the folder."""

    PASSWORD = "open-sesame"

    def __init__(self, folder, *options):
        if not (program := shutil.which("valkey-server") or shutil.which("redis-server")):
            pytest.skip("this test needs Valkey or Redis")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        folder.mkdir()
        self.folder, self.url = folder, f"redis://:{self.PASSWORD}@127.0.0.1:{port}"
        self.client = redis.from_url(self.url)
        self._command = [program, *options, "--bind", "127.0.0.1", "--port", str(port)]
        self._command += ["--dir", folder, "--requirepass", self.PASSWORD]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None
        with suppress(redis.ConnectionError):
            return self.client.ping()
