"""Train and test a recipe once, and keep the result for every run that asks for the same.

A result's file is named by a digest of all that decides it: the examples, settings and code.
"""

import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from mtaw.arrays import read_arrays, read_if_sound, write_arrays
from mtaw.data.examples import Examples
from mtaw.evaluation import protocol
from mtaw.evaluation.by_target import metrics_by_target
from mtaw.evaluation.metrics import CUTOFFS, ranking_metrics
from mtaw.evaluation.results import as_baseline
from mtaw.files import code_digest, digest, remove
from mtaw.inference.stages import scorer_of
from mtaw.models.base import Model
from mtaw.plugins import plugin_digest
from mtaw.training.config import Recipe
from mtaw.training.hardware import describe_device

logger = logging.getLogger(__name__)

Result = dict[str, Any]  # docs/study.md lists a cell's keys


@dataclass(frozen=True)
class Store:
    """It is given no test set, so tuning cannot see one."""

    folder: Path
    item_count: int
    train: Examples
    validation: Examples

    def key(self, recipe: Recipe, *others: object) -> str:
        settings = json.loads(json.dumps(asdict(recipe)), parse_int=float)  # 2 is 2.0
        data = [self.item_count, self.train.digest(), self.validation.digest()]
        code = code_digest(), plugin_digest([recipe.name, recipe.loss.name])
        return f"{recipe.name.rpartition(':')[2]}-{digest([code, settings, data, others])[:24]}"

    def validated(self, recipe: Recipe) -> Result:
        """What validation says of a recipe."""
        path = self.folder / f"{self.key(recipe)}.selection"
        with _working_on(path) as checkpoints:
            if stored := read_if_sound(path):
                return stored[1]
            write_arrays(path, {}, result := self.select(recipe, checkpoints)[1])
        return result

    def select(
        self, recipe: Recipe, checkpoints: Path, max_seconds: float = math.inf
    ) -> tuple[Model, Result]:
        data = self.item_count, self.train, self.validation
        model, history, verdict = protocol.select(
            recipe, *data, checkpoints / "select", max_seconds
        )
        return model, asdict(history) | verdict | {"device": describe_device(model.device)}


@dataclass(frozen=True)
class Cells:
    store: Store
    before_test: Examples
    test: Examples
    max_minutes: float | None

    def run(self, recipe: Recipe) -> Result:
        """A failure is returned as an `error`, and never kept, so the next run tries again."""
        name, seed, gamma = recipe.name, recipe.training.seed, recipe.loss.gamma
        label = {"model": name, "seed": seed, "gamma": gamma, "loss": recipe.loss.label}
        logger.info("Cell: %s, seed %d, %s", name, seed, recipe.loss.label)
        try:
            return label | self._stored_or_new(recipe)
        except Exception as error:
            logger.error("%s failed, and the study goes on: %s", name, error)
            return label | {"error": f"{type(error).__name__}: {error}"}

    def _stored_or_new(self, recipe: Recipe) -> Result:
        # Half the time chooses the epochs, and refitting needs no more than that.
        max_seconds = 60 * (self.max_minutes or math.inf) / 2
        whole, cut_short = (
            self.store.folder / f"{self.store.key(recipe, self.test.digest(), limit)}.cell"
            for limit in (None, max_seconds)
        )
        with _working_on(whole) as checkpoints:
            for path in (cut_short, whole):
                stored = read_if_sound(path)
                if stored and (path == cut_short or _ran_its_course(stored[1], max_seconds)):
                    logger.info("Reusing %s", path.name)
                    return stored[1]
            ranked, result = self._train_and_test(recipe, checkpoints, max_seconds)
            path = whole if _ran_its_course(result, max_seconds) else cut_short
            write_arrays(path, {"top_items": ranked}, result := result | {"file": path.name})
        return result

    def _train_and_test(
        self, recipe: Recipe, checkpoints: Path, max_seconds: float
    ) -> tuple[np.ndarray, Result]:
        model, result = self.store.select(recipe, checkpoints, max_seconds)
        item_count, epochs = self.store.item_count, result["best_epoch"]
        data = protocol.same_items(model, item_count), self.before_test, len(self.store.train)
        model = protocol.refit(model, *data, recipe, epochs, checkpoints / "refit")
        scorer = scorer_of(as_baseline(model, self.test), self.test.products)
        ranked = scorer.lists(self.test, max(CUTOFFS)).items
        return ranked, result | {
            "test": ranking_metrics(ranked, self.test.targets, item_count),
            "test_by_target": metrics_by_target(scorer, self.test, ranked),
            "parameters": sum(weight.numel() for weight in model.parameters()),
            "recipe": asdict(recipe),
        }


def ranked_items(folder: Path, cell: Result) -> np.ndarray:
    """[test examples, 20]"""
    return read_arrays(folder / cell["file"])[0]["top_items"]


def _ran_its_course(cell: Result, max_seconds: float) -> bool:
    """If so, it is the result under this cap and under any longer one."""
    return cell["cap"] != "time" and sum(e["seconds"] for e in cell["epochs"]) <= max_seconds


@contextmanager
def _working_on(path: Path) -> Iterator[Path]:
    """Wait for any other run that is at it. Yields a folder of checkpoints, deleted on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.stem}.lock")):
        yield (checkpoints := path.with_suffix(".checkpoints"))
        remove(checkpoints)
