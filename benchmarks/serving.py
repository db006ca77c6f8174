"""How long a recommendation takes, in Python and over HTTP on the loopback.

python -m benchmarks.serving <model folder> [--workers 2] [--rates 500 1000] [--seconds 10]

The requests are the model's own test prefixes in a random order, or those of the run that made the
folder in `--prefixes-of`. With `--drawn`, they are six items that are drawn by popularity. An error
is a refusal, or a request that has no answer two seconds after the last one was due.

To measure another release, put the absolute path of its `src` in PYTHONPATH.
"""

import argparse
import gc
import time
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.load import at_fixed_rate, percentiles, request, server
from benchmarks.prefixes import drawn_sessions, prefixes_of_run
from mtaw import Recommender

SESSIONS = 20_000
PYTHON_CALLS = 3000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prefixes-of", type=Path)
    parser.add_argument("--drawn", action="store_true")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--rates", type=int, nargs="*", default=[500, 1000, 1500, 2000])
    parser.add_argument("--seconds", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.drawn:
        sessions = drawn_sessions(arguments.folder, SESSIONS)
    else:
        prefixes = prefixes_of_run(arguments.prefixes_of or arguments.folder)
        order = np.random.default_rng(0).permutation(len(prefixes))
        sessions = [prefixes[number] for number in order[:SESSIONS]]
    time_python(arguments.folder, sessions[:PYTHON_CALLS], arguments.seconds)

    requests = [request("/recommend", {"session": session, "k": 20}) for session in sessions]
    gc.freeze()
    for rate in arguments.rates:  # a new server each time, as the last may still have a backlog
        with server(arguments.folder, arguments.workers) as port:
            result = uvloop.run(at_fixed_rate(port, requests, rate, arguments.seconds))
        print(f"HTTP at {rate} a second: {result}")


def time_python(folder: Path, sessions: list[list[str]], most_seconds: int) -> None:
    recommender = Recommender.load(folder)
    print(f"{recommender.manifest['model']} with {len(recommender.item_ids):,} items")
    seconds, end = [], time.perf_counter() + most_seconds
    for session in sessions:
        if (start := time.perf_counter()) > end:
            break
        recommender.recommend([session])
        seconds.append(time.perf_counter() - start)
    print(f"Python: {percentiles(seconds)}")


if __name__ == "__main__":
    main()
