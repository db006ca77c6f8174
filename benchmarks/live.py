"""What a plain run's model gets on the sessions that follow its log.

python -m benchmarks.live <log.parquet> [--catalogue <table> [--copies 1]] [--nights 14]

The log needs `session_id` and `timestamp`. A plain run trains on its oldest 90%, and the `evaluate`
pipeline scores the model folder on the sessions that begin later. With `--nights`, another model is
trained without the last days of those 90%, and is then updated a day at a time. With
`--copies`, the table also gets that many copies of each row, under ids that are never clicked.
Times are of whole commands.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

TRAINING_SHARE, TABLE = 0.9, "products.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--nights", type=int, default=0)
    parser.add_argument("--catalogue", type=Path, help="a CSV file with the ids first")
    parser.add_argument("--copies", type=int, default=0)
    arguments = parser.parse_args()
    events = pd.read_parquet(arguments.log).sort_values("timestamp", kind="stable")
    cut = int(TRAINING_SHARE * len(events))
    past, future = events[:cut], events[cut:]
    future = future[~future.session_id.isin(past.session_id)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.catalogue:
            with_copies(arguments.catalogue, arguments.copies).to_csv(folder / TABLE, index=False)
        seconds, metrics = run(folder, "full", "training", past)
        print(f"A plain run takes {seconds:.1f} s. Its report says {figures(metrics)}")
        seconds, metrics = run(folder, "full", "evaluate", future)
        print(f"Evaluating takes {seconds:.1f} s. The model gets {figures(metrics)}")
        if not arguments.nights:
            return
        days_back = (past.timestamp.max() - past.timestamp).dt.days
        run(folder, "nightly", "training", past[days_back >= arguments.nights])
        nights = [
            run(folder, "nightly", "update", past[days_back == day])[0]
            for day in reversed(range(arguments.nights))
        ]
        print(f"A night takes {median(nights):.1f} s (median), and at most {max(nights):.1f} s.")
        print(f"The updated model gets {figures(run(folder, 'nightly', 'evaluate', future)[1])}")


def with_copies(path: Path, copies: int) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    ids = table[column := table.columns[0]]
    return pd.concat(
        [table, *(table.assign(**{column: ids + f"-copy-{n}"}) for n in range(copies))]
    )


def run(folder: Path, name: str, pipeline: str, log: pd.DataFrame) -> tuple[float, dict[str, Any]]:
    log.to_parquet(folder / "log.parquet", index=False)
    options = ["--pipeline", pipeline, "--params", f"run.name:{name},data.path:log.parquet"]
    if (folder / TABLE).exists():
        options += ["--params", f"data.catalogue:{TABLE}"]
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "mtaw", "run", *options], cwd=folder, capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if result.returncode:
        sys.exit(result.stderr)
    return seconds, json.loads(max(folder.glob(f"data/08*/{name}/*/metrics.json")).read_bytes())


def figures(metrics: dict[str, Any]) -> str:
    headline = metrics["headline"]
    rows = {name: metrics["test"][name] for name in (headline["model"], *headline["lead_over"])}
    rows |= {
        "live": metrics["test_live"][headline["model"]],
        "live_rule": metrics["test_live"]["live_rule"],
    }
    scores = ", ".join(
        f"{name} {row['P@20']:.2f} / {row['MRR@20']:.2f}" for name, row in rows.items()
    )
    unknown = headline["unknown_target_share"]
    return f"{scores} on {headline['examples']:,} moves, {unknown:.1f}% to unknown items."


if __name__ == "__main__":
    main()
