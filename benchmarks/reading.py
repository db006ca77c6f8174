"""How long ingestion takes for the same generated events in each format, and in many small files.

python -m benchmarks.reading [--events 2000000] [--files 3000]

Each figure is of the whole command, whose start-up the first row shows.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import measure

FORMS = ["tiny.csv", "log.csv", "log.parquet", "log.jsonl", "log.json", "csv", "parquet", "jsonl"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--files", type=int, default=3000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        with ProcessPoolExecutor(1) as process:  # a child's peak memory starts at its parent's
            process.submit(write_forms, folder, arguments.events, arguments.files).result()
        for form in FORMS:
            options = ["--pipeline", "ingestion", "--params", f"data.path:{form}"]
            cost, _ = measure([sys.executable, "-m", "mtaw", "run", *options], folder)
            label = form if "." in form else f"{arguments.files:,} {form} files"
            print(f"{label:<22}{cost.seconds:7.1f} s{cost.gigabytes:7.2f} GB", flush=True)


def write_forms(folder: Path, events: int, files: int) -> None:
    import numpy as np
    import pandas as pd

    from benchmarks.generated_log import write_generated_log

    write_generated_log(folder / "generated.csv", events)
    rows = pd.read_csv(folder / "generated.csv", on_bad_lines="skip")
    writers = {
        "csv": lambda part, path: part.to_csv(path, index=False),
        "parquet": lambda part, path: part.to_parquet(path, index=False),
        "jsonl": lambda part, path: part.to_json(path, orient="records", lines=True),
    }
    writers["csv"](rows[:10], folder / "tiny.csv")
    rows.to_json(folder / "log.json", orient="records")
    for suffix, write in writers.items():
        write(rows, folder / f"log.{suffix}")
        (folder / suffix).mkdir()
        for number, places in enumerate(np.array_split(np.arange(len(rows)), files)):
            write(rows.iloc[places], folder / suffix / f"{number}.{suffix}")


if __name__ == "__main__":
    main()
