"""How long a recommendation takes, in Python and over HTTP on the loopback.

python -m benchmarks.serving <model folder> [--rates 500 1000] [--seconds 20]

The questions are the model's own test prefixes, in a random order. HTTP requests leave at a fixed
rate whatever the server does, and each is timed from the moment when it was due.
"""

import argparse
import asyncio
import gc
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.prefixes import prefixes_of_run
from mtaw import Recommender

PYTHON_CALLS = 3000
CONNECTIONS = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rates", type=int, nargs="*", default=[500, 1000])
    parser.add_argument("--seconds", type=int, default=20)
    arguments = parser.parse_args()
    recommender, prefixes = Recommender.load(arguments.folder), prefixes_of_run(arguments.folder)
    sessions = [prefixes[n] for n in np.random.default_rng(0).permutation(len(prefixes))[:20_000]]
    print(f"{recommender.manifest['model']} with {len(recommender.item_ids):,} items")
    seconds = []
    for session in sessions[:PYTHON_CALLS]:
        start = time.perf_counter()
        recommender.recommend([session])
        seconds.append(time.perf_counter() - start)
    print(f"Python: {percentiles(seconds)}")

    gc.freeze()
    command = [sys.executable, "-m", "mtaw", "serve", str(arguments.folder), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in server.stderr or [])
            port = int(next(filter(None, found))[1])
            for rate in arguments.rates:
                seconds, errors = uvloop.run(load(port, sessions, rate, arguments.seconds))
                print(f"HTTP at {rate} a second: {percentiles(seconds)}, {errors} errors")
        finally:
            server.terminate()


async def load(
    port: int, sessions: list[list[str]], rate: int, duration: int
) -> tuple[list[float], int]:
    """Each answered request's seconds, and how many failed or were not answered in time."""
    due: asyncio.Queue[tuple[float, list[str]]] = asyncio.Queue()
    seconds = []

    async def connection() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            while True:
                start, session = await due.get()
                body = json.dumps({"session": session, "k": 20}).encode()
                writer.write(
                    b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
                    b"\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
                )
                head = await reader.readuntil(b"\r\n\r\n")
                answer = await reader.readexactly(int(re.findall(rb"length: (\d+)", head)[0]))
                if head.startswith(b"HTTP/1.1 200") and len(json.loads(answer)["items"]) == 20:
                    seconds.append(time.perf_counter() - start)
        finally:
            writer.close()

    connections = [asyncio.create_task(connection()) for _ in range(CONNECTIONS)]
    first = time.perf_counter() + 0.5
    for number in range(rate * duration):
        moment = first + number / rate
        await asyncio.sleep(moment - time.perf_counter())
        due.put_nowait((min(moment, time.perf_counter()), sessions[number % len(sessions)]))
    await asyncio.sleep(2)
    for task in connections:
        task.cancel()
    return seconds, rate * duration - len(seconds)


def percentiles(seconds: list[float]) -> str:
    median, most, nearly_all = 1000 * np.percentile(seconds, [50, 90, 99])
    return f"median {median:.2f} ms, 90th percentile {most:.2f} ms, 99th {nearly_all:.2f} ms"


if __name__ == "__main__":
    main()
