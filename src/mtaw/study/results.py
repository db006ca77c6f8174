"""Summarise the study's cells (one trained model each), and compare them example by example."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mtaw.data.examples import Examples
from mtaw.evaluation.metrics import PAPER_METRICS, example_scores
from mtaw.evaluation.significance import holm, paired_test
from mtaw.study.cells import Result, ranked_items


def grouped(cells: Iterable[Result], key: str) -> dict[Any, list[Result]]:
    groups: dict[Any, list[Result]] = {}
    for cell in cells:
        groups.setdefault(cell[key], []).append(cell)
    return groups


def finished(cells: Iterable[Result]) -> list[Result]:
    return [cell for cell in cells if "error" not in cell]


def over_seeds(cells: list[Result]) -> dict[str, Any]:
    """Each metric's mean and standard deviation, and whether any seed was capped or failed."""
    done = finished(cells)
    tests = pd.DataFrame([cell["test"] for cell in done], columns=PAPER_METRICS, dtype=float)
    return {
        "seeds": len(done),
        **tests.mean(),
        **tests.std().add_suffix(" sd"),
        "capped": any(cell["cap"] for cell in done),
        "failed": len(done) < len(cells),
    }


@dataclass(frozen=True)
class StoredPredictions:
    """The test examples, and the folder that stores each cell's ranked lists for them."""

    test: Examples
    store: Path

    def scores(self, cells: list[Result]) -> pd.DataFrame:
        """A row for each example and a column for each metric, as the mean over the cells."""
        frames = [
            pd.DataFrame(example_scores(ranked_items(self.store, cell), self.test.targets))
            for cell in cells
        ]
        return sum(frames[1:], frames[0])[list(PAPER_METRICS)] * 100 / len(cells)

    def compare(self, subject: list[Result], others: dict[Any, list[Result]]) -> pd.DataFrame:
        """Test the lead of `subject` over `others` in each metric, with one Holm correction."""
        rows = []
        if finished(subject):
            ours, sessions = self.scores(finished(subject)), self.test.sessions
            for name, cells in others.items():
                if finished(cells):
                    theirs = self.scores(finished(cells))
                    for metric in PAPER_METRICS:
                        pair = ours[metric].to_numpy(), theirs[metric].to_numpy()
                        lead = np.mean(pair[0] - pair[1])
                        rows.append((name, metric, lead, paired_test(*pair, sessions)))
        tests = pd.DataFrame(rows, columns=["against", "metric", "lead", "p"])
        return tests.assign(adjusted_p=holm(tests["p"].to_numpy(float)))
