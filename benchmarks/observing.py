"""How fast `observe` takes events, and how long a recommendation takes before and after.

python -m benchmarks.observing <model folder> [--count 10000000]

Events come in batches of 1,000, each with a type, a time and a visitor. A thousand sessions of five
clicks are open at a time, and draw their items by popularity. Making the events is not timed.
"""

import argparse
import resource
import time
from pathlib import Path

from benchmarks.load import percentiles
from benchmarks.prefixes import drawn_sessions
from mtaw import Recommender

BATCH, CLICKS, DRAWN, CALLS = 1000, 5, 200_000, 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=10_000_000)
    arguments = parser.parse_args()
    frozen, live = Recommender.load(arguments.folder), Recommender.load(arguments.folder)
    sessions, spent, now = drawn_sessions(arguments.folder, DRAWN, CLICKS), [], time.time()
    for batch in range(arguments.count // BATCH):
        first, place = batch // CLICKS * BATCH, batch % CLICKS
        events = [
            {
                "session": f"s{number}",
                "visitor": f"v{number // 3}",
                "item": sessions[number % DRAWN][place],
                "type": "view",
                "time": now + batch + number % BATCH / BATCH,
            }
            for number in range(first, first + BATCH)
        ]
        start = time.perf_counter()
        live.observe(events)
        spent.append(time.perf_counter() - start)
    print(f"observe: {arguments.count / sum(spent):,.0f} a second, in {max(spent):.1f} s at most")
    seconds: dict[str, list[float]] = {"no events": [], f"{arguments.count:,} events": []}
    for session in drawn_sessions(arguments.folder, CALLS, CLICKS - 1):  # in turns, against drift
        for recommender, own in zip((frozen, live), seconds.values(), strict=True):
            start = time.perf_counter()
            recommender.recommend([session])
            own.append(time.perf_counter() - start)
    for name, own in seconds.items():
        print(f"a list after {name}: {percentiles(own)}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
