"""An update against a full retraining, both with the default settings.

python -m benchmarks.update <log> --time <its column of numeric times> [--older 0.75]

A model is trained on the older rows. It is then updated with the whole log, and another is trained
anew on that. Both are tested on the log's last sessions. Times are of the whole commands.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--time", required=True)
    parser.add_argument("--older", type=float, default=0.75)
    arguments = parser.parse_args()
    rows = pd.read_csv(arguments.log, sep=None, engine="python", dtype=str)
    times = rows[arguments.time].astype(float)
    with TemporaryDirectory() as name:
        folder, log = Path(name), arguments.log.absolute()
        rows[times <= times.quantile(arguments.older)].to_csv(folder / "older.csv", index=False)
        old = run(folder, "older rows", "--params", "data.path:older.csv")
        known = set(json.loads((old / "items.json").read_text())["ids"])
        for label, options in [("update", ["--pipeline", "update"]), ("full retraining", [])]:
            model = run(folder, label, *options, "--params", f"data.path:{log}")
            name = json.loads((model / "manifest.json").read_text())["model"]
            lists = pd.read_parquet(max(folder.glob("data/08*/*/*/test_predictions.parquet")))
            new = lists[(lists.model == name) & ~lists.target.isin(known)]
            hits = sum(row.target in row["items"] for _, row in new.iterrows())
            print(
                f"  {hits} of the {len(new)} targets that the older model lacks are in the top 20"
            )


def run(folder: Path, label: str, *options: str) -> Path:
    start = time.perf_counter()
    command = [sys.executable, "-m", "mtaw", "run", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    seconds, model = time.perf_counter() - start, max(folder.glob("data/06*/*/*/recommender"))
    manifest = json.loads((model / "manifest.json").read_text())
    test = manifest["metrics"]["test"]
    print(
        f"{label}: {seconds:.1f} s, {manifest['model']} with {manifest['data']['items']:,} items, "
        f"P@20 {test['P@20']:.2f}, MRR@20 {test['MRR@20']:.2f}"
    )
    return model


if __name__ == "__main__":
    main()
