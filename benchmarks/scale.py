"""Time and memory from a generated CSV log to training examples, against plain pandas.

python -m benchmarks.scale [--millions 10 100] [--repeats 3] [--folder DISK]

Each figure is of a whole process, start-up included. 100 million events need 15 GB of disk.
"""

import argparse
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.processes import Cost, measure

PROJECT = Path(__file__).parents[1]
BOT_CLICKS = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--repeats", type=int, default=3, help="of each comparison with pandas")
    parser.add_argument("--folder", help="where the logs and tables go; by default, the system's")
    arguments = parser.parse_args()
    smallest, *larger = sorted(arguments.millions)

    with TemporaryDirectory(dir=arguments.folder) as temporary:
        folder = Path(temporary).absolute()
        log = folder / "log.csv"
        generate(log, smallest)
        base = compare_with_pandas(log, f"{smallest} million", "id", arguments.repeats)
        compare_with_pandas(log, f"{smallest} million", "gap", arguments.repeats)
        generate(log, smallest, BOT_CLICKS)
        report(f"{smallest} million, with a bot that is dropped", run_mtaw(log), base)
        report("  that is kept", run_mtaw(log, "sessions.bot_clicks:null"), base)
        for millions in larger:
            generate(log, millions)
            report(f"{millions} million, by id", run_mtaw(log), base)


def compare_with_pandas(log: Path, label: str, by: str, repeats: int) -> Cost:
    """The two take turns, so that a machine's slow spells fall on both. Medians are reported."""
    pandas = [sys.executable, "-m", "benchmarks.plain_pandas", str(log), str(log.parent), by]
    settings = ["sessions.by:gap"] if by == "gap" else []
    turns = [(run_mtaw(log, *settings), measure(pandas, PROJECT)[0]) for _ in range(repeats)]
    ours, theirs = (
        Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*turns, strict=True)
    )
    report(f"{label}, by {by}", ours)
    report("  plain pandas", theirs, ours)
    print("  seconds in turn:", *(f"{a.seconds:.1f} and {b.seconds:.1f};" for a, b in turns))
    return ours


def generate(log: Path, millions: int, bot_clicks: int = 0) -> None:
    """In another process, because a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1) as process:
        process.submit(_write, log, millions * 10**6, bot_clicks).result()
    os.sync()


def _write(log: Path, events: int, bot_clicks: int) -> None:
    from benchmarks.generated_log import write_generated_log

    write_generated_log(log, events, bot_clicks)


def run_mtaw(log: Path, *parameters: str) -> Cost:
    """The user's own command, in an empty copy of the project."""
    with TemporaryDirectory(dir=log.parent) as temporary:
        project = Path(temporary)
        shutil.copytree(PROJECT / "conf" / "base", project / "conf" / "base")
        for name in ("conf/logging.yml", "pyproject.toml", ".telemetry"):
            shutil.copy(PROJECT / name, project / name)
        for name in ("conf/local", "src"):
            (project / name).mkdir()
        settings = ",".join([f"data.path:{log}", *parameters])
        command = ["-m", "kedro", "run", "--pipeline", "augmentation", "--params", settings]
        return measure([sys.executable, *command], project)[0]


def report(label: str, cost: Cost, base: Cost | None = None) -> None:
    line = f"{label:<42}{cost.seconds:7.1f} s{cost.gigabytes:7.2f} GB"
    if base:
        line += f"{cost.seconds / base.seconds:7.2f} times the time"
        line += f"{cost.gigabytes / base.gigabytes:6.2f} times the memory"
    print(line, flush=True)


if __name__ == "__main__":
    main()
