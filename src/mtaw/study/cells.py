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
import torch
from filelock import FileLock

from mtaw.data.examples import Examples
from mtaw.evaluation import protocol, second_stage
from mtaw.evaluation.by_target import metrics_by_target
from mtaw.evaluation.metrics import CUTOFFS, ranking_metrics
from mtaw.evaluation.ranking import Ranking
from mtaw.evaluation.results import as_baseline
from mtaw.files import code_digest, digest
from mtaw.training.config import Recipe
from mtaw.training.hardware import describe_device
from mtaw.training.storage import Tensors, read_if_sound, read_tensors, write_tensors

logger = logging.getLogger(__name__)

Result = dict[str, Any]  # docs/study.md lists a cell's keys


@dataclass(frozen=True)
class Selections:
    """What validation says of a recipe. It is given no test set, so tuning cannot see one."""

    folder: Path
    item_count: int
    train: Examples
    validation: Examples

    def key(self, recipe: Recipe, *others: object) -> str:
        settings = json.loads(json.dumps(asdict(recipe)), parse_int=float)  # 2 is 2.0
        data = [self.item_count, self.train.digest(), self.validation.digest()]
        decisive = digest([code_digest(), settings, data, others])
        return f"{recipe.model.name}-{decisive[:24]}"

    def of(self, recipe: Recipe, max_seconds: float = math.inf) -> Result:
        return self.with_ranker(recipe, max_seconds)[1]

    def with_ranker(self, recipe: Recipe, max_seconds: float) -> tuple[Tensors, Result]:
        """The weights of the recipe's ranker, if it has one, and the result."""
        whole, cut_short = (
            self.folder / f"{self.key(recipe, limit)}.selection" for limit in (None, max_seconds)
        )
        with _working_on(whole) as checkpoint:
            if stored := read_if_sound(cut_short):
                return stored
            if (stored := read_if_sound(whole)) and _ran_its_course(stored[1], max_seconds):
                return stored
            ranker, result = self._select(recipe, checkpoint, max_seconds)
            path = whole if _ran_its_course(result, max_seconds) else cut_short
            write_tensors(path, ranker, result)
        return ranker, result

    def _select(
        self, recipe: Recipe, checkpoint: Path, max_seconds: float
    ) -> tuple[Tensors, Result]:
        history, network = protocol.choose_epochs(
            recipe, self.item_count, self.train, self.validation, checkpoint, max_seconds
        )
        if history.epochs:
            scores = history.epochs[history.best_epoch - 1].validation
            device = describe_device(recipe.training.device)
        else:
            known = protocol.items_in_trial(self.item_count, self.train)
            model = protocol.fit_model(recipe, known, self.train, 0, checkpoint)
            scores, device = protocol.validate(model, self.validation), describe_device("cpu")
        result = asdict(history) | {"validation": scores, "device": device}
        if not network:
            return {}, result
        described = second_stage.describe_candidates(network, self.train, self.validation)
        ranker, verdict = second_stage.choose_ranker(described, scores, recipe.training.seed)
        return ranker, result | verdict


@dataclass(frozen=True)
class Cells:
    selections: Selections
    before_test: Examples
    test: Examples
    max_minutes: float | None

    def run(self, recipe: Recipe) -> Result:
        """A failure is returned as an `error`, and never kept, so the next run tries again."""
        name, seed, gamma = recipe.model.name, recipe.training.seed, recipe.loss.gamma
        label = {"model": name, "seed": seed, "gamma": gamma}
        logger.info("Cell: %s, seed %d, γ=%g", name, seed, gamma)
        try:
            # Half the time chooses the epochs, and the final model needs no more than that.
            max_seconds = 60 * (self.max_minutes or math.inf) / 2
            ranker, selection = self.selections.with_ranker(recipe, max_seconds)
            tested = self._tested(recipe, selection["best_epoch"], ranker)
        except Exception as error:
            logger.error("%s failed, and the study goes on: %s", name, error)
            return label | {"error": f"{type(error).__name__}: {error}"}
        return label | selection | tested

    def _tested(self, recipe: Recipe, epochs: int, ranker: Tensors) -> Result:
        key = self.selections.key(recipe, epochs, self.test.digest())
        path, item_count = self.selections.folder / f"{key}.cell", self.selections.item_count
        with _working_on(path) as checkpoint:
            if stored := read_if_sound(path):
                logger.info("Reusing %s", path.name)
                return stored[1]
            model = protocol.fit_model(recipe, item_count, self.before_test, epochs, checkpoint)
            model = as_baseline(model, self.test)
            if ranker:
                model = second_stage.with_ranker(model, ranker, self.before_test)
            ranking = Ranking(model)
            ranked = ranking.lists(self.test, max(CUTOFFS)).items
            result = {
                "test": ranking_metrics(ranked, self.test.targets, item_count),
                "test_by_target": metrics_by_target(ranking, self.test, ranked),
                "parameters": sum(weight.numel() for weight in model.parameters()),
                "recipe": asdict(recipe),
                "file": path.name,
            }
            write_tensors(path, {"top_items": torch.from_numpy(ranked)}, result)
        return result


def ranked_items(folder: Path, cell: Result) -> np.ndarray:
    """[test examples, 20]"""
    return read_tensors(folder / cell["file"])[0]["top_items"].numpy()


def _ran_its_course(selection: Result, max_seconds: float) -> bool:
    """If so, it is the result under this cap and under any longer one."""
    seconds = sum(epoch["seconds"] for epoch in selection["epochs"])
    return selection["cap"] != "time" and seconds <= max_seconds


@contextmanager
def _working_on(path: Path) -> Iterator[Path]:
    """Wait for any other run that is at it. Yields a checkpoint's place, cleared on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = path.with_suffix(".checkpoint")
    with FileLock(path.with_name(f".{path.stem}.lock")):
        yield checkpoint
        checkpoint.unlink(missing_ok=True)
