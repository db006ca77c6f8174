"""How fast a server stores events over HTTP on the loopback, and how soon it restarts on them.

python -m benchmarks.events <model folder> [--count 1000000] [--workers 1] [--events redis://...]

Four connections send batches of 1,000 events, each of which has an id, a type, a time and a
visitor. The clock stops when a list shows that the last one was observed. A Redis database that is
named must be an empty one, and keeps the events.
"""

import argparse
import asyncio
import json
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from benchmarks.load import Connection, request, server
from benchmarks.prefixes import drawn_sessions

BATCH, SENDERS, CLICKS = 1000, 4, 5
MOST_SECONDS = 300
LAST = {"session": "the last session", "item": "the last item"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--events")
    arguments = parser.parse_args()
    batches = generate(arguments.folder, arguments.count)
    with TemporaryDirectory(dir=".") as scratch:  # on a disk, which /tmp may not be
        os.environ["MTAW_EVENTS"] = arguments.events or str(Path(scratch, "events.db").resolve())
        with server(arguments.folder, arguments.workers) as port:
            seconds = uvloop.run(asyncio.wait_for(store(port, batches), MOST_SECONDS))
        print(f"{arguments.count:,} events stored: {arguments.count / seconds:,.0f} a second")
        start = time.perf_counter()
        with server(arguments.folder, arguments.workers) as port:
            uvloop.run(require_last_event(port))
            print(f"A restart on them: {time.perf_counter() - start:.1f} s")


def generate(folder: Path, count: int) -> list[bytes]:
    """A hundred events to a second, up to now."""
    sessions, first = drawn_sessions(folder, count // CLICKS + 1, CLICKS), time.time() - count / 100

    def event(number: int) -> dict[str, object]:
        session, place = divmod(number, CLICKS)
        return {
            "id": f"e{number}",
            "session": f"s{session}",
            "visitor": f"v{session // 3}",
            "item": sessions[session][place],
            "type": "view",
            "time": round(first + number / 100, 2),
        }

    return [
        request("/events", {"events": list(map(event, range(start, min(start + BATCH, count))))})
        for start in range(0, count, BATCH)
    ]


async def store(port: int, batches: list[bytes]) -> float:
    async def send(messages: list[bytes]) -> None:
        connection = Connection(port)
        for message in messages:
            status, body = await connection.send(message)
            if status != 200:
                sys.exit(f"/events answered {status}: {body.decode()}")
        connection.close()

    start = time.perf_counter()
    await asyncio.gather(*(send(batches[sender::SENDERS]) for sender in range(SENDERS)))
    await send([request("/events", {"events": [LAST]})])
    await require_last_event(port)
    return time.perf_counter() - start


async def require_last_event(port: int) -> None:
    connection = Connection(port)
    _, body = await connection.send(request("/recommend", {"session_id": LAST["session"]}))
    connection.close()
    if json.loads(body).get("unknown_items") != [LAST["item"]]:
        sys.exit(f"The server does not know the last event: {body.decode()}")


if __name__ == "__main__":
    main()
