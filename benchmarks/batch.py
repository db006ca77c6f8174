"""The time and memory of `mtaw run --pipeline recommend`, as the log grows.

python -m benchmarks.batch <model folder> [--sessions 100000 1000000]

The open sessions are the model's own test prefixes, each cut to 10 clicks, over and over.
"""

import argparse
import csv
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.prefixes import prefixes_of_run
from benchmarks.processes import measure

START = 1_700_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sessions", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    model = arguments.folder.absolute()
    prefixes = [prefix[-10:] for prefix in prefixes_of_run(model)]
    for count in arguments.sessions:
        with TemporaryDirectory() as name:
            folder = Path(name)
            with (folder / "open.csv").open("w", newline="", encoding="utf-8") as file:
                log = csv.writer(file)
                log.writerow(["session_id", "item_id", "time"])
                for session, items in enumerate(islice(cycle(prefixes), count)):
                    log.writerows((session, x, START + session + n) for n, x in enumerate(items))
            command = [sys.executable, "-m", "mtaw", "run", "--pipeline", "recommend", "--params"]
            cost, _ = measure([*command, f"data.path:open.csv,recommend.model:{model}"], folder)
        print(f"{count:,} sessions: {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
