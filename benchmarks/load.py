"""A server on the loopback, and a client that costs little of the cores which it shares."""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

CONNECTIONS = 64
START_SECONDS = 600


@contextmanager
def server(folder: Path, workers: int, *options: str) -> Iterator[int]:
    """Gives its port once every worker is ready, and ends it with SIGTERM."""
    command = [sys.executable, "-m", "mtaw", "serve", str(folder.resolve()), "--port", "0"]
    command += [*options, *(["--workers", str(workers)] if workers > 1 else [])]
    with (
        TemporaryDirectory() as scratch,
        (output := Path(scratch, "output")).open("w") as file,
        subprocess.Popen(command, cwd=scratch, stderr=file) as process,
    ):
        try:
            for _ in range(20 * START_SECONDS):
                found = re.search(r"127\.0\.0\.1:(\d+)", text := output.read_text())
                if process.poll() is not None or (found and text.count("startup com") == workers):
                    break
                time.sleep(0.05)
            if not found or process.poll() is not None:
                sys.exit(f"The server did not start.\n{text}")
            yield int(found[1])
        finally:
            process.terminate()


def request(path: str, body: Any) -> bytes:
    content = json.dumps(body).encode()
    return (
        b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Content-Length: %d\r\n\r\n%b" % (path.encode(), len(content), content)
    )


class Connection:
    def __init__(self, port: int) -> None:
        self._port, self._used = port, -np.inf
        self._writer: asyncio.StreamWriter | None = None

    async def send(self, message: bytes) -> tuple[int, bytes]:
        """The response's status and body."""
        if not self._writer or time.perf_counter() - self._used > 3:  # the server closes idle ones
            self.close()
            self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writer.write(message)
        head = await self._reader.readuntil(b"\r\n\r\n")
        body = await self._reader.readexactly(int(re.findall(rb"length: (\d+)", head)[0]))
        self._used = time.perf_counter()
        return int(head[9:12]), body

    def close(self) -> None:
        if self._writer:
            self._writer.close()


async def at_fixed_rate(port: int, requests: list[bytes], rate: int, duration: int) -> str:
    """Requests leave whatever the server does, and each is timed from when it was due."""
    due: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()
    seconds = []

    async def send_those_due() -> None:
        connection = Connection(port)
        try:
            while True:
                start, message = await due.get()
                status, body = await connection.send(message)
                if status == 200 and not re.match(rb'{"items": ?\[\]', body):
                    seconds.append(time.perf_counter() - start)
        finally:
            connection.close()

    senders = [asyncio.create_task(send_those_due()) for _ in range(CONNECTIONS)]
    first = time.perf_counter() + 0.5
    for number in range(rate * duration):
        moment = first + number / rate
        await asyncio.sleep(moment - time.perf_counter())
        due.put_nowait((min(moment, time.perf_counter()), requests[number % len(requests)]))
    await asyncio.sleep(2)
    for task in senders:
        task.cancel()
    return f"{percentiles(seconds or [np.nan])}, {rate * duration - len(seconds)} errors"


def percentiles(seconds: list[float]) -> str:
    median, most, nearly_all = 1000 * np.percentile(seconds, [50, 90, 99])
    return f"median {median:.2f} ms, 90th percentile {most:.2f} ms, 99th {nearly_all:.2f} ms"
