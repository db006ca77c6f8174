from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mtaw.artifacts.folder import NewFolder
from mtaw.data.catalogue import Catalogue
from mtaw.data.config import PrefixesConfig, SessionsConfig
from mtaw.data.examples import Examples
from mtaw.data.preparation.augmentation import examples_of
from mtaw.data.preparation.history import as_history, window_of
from mtaw.data.preparation.sessions import is_published
from mtaw.data.preparation.split import all_for_training
from mtaw.data.products import Products
from mtaw.data.schema import NO_ITEM
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids, vocabulary_digest
from mtaw.evaluation.held_out import HeldOut
from mtaw.files import digest
from mtaw.models.registry import file_name
from mtaw.project.inheritance import preparation_of
from mtaw.project.parameters import Parameters
from mtaw.serving.config import HISTORY_DAYS

if TYPE_CHECKING:
    from mtaw.artifacts.trained_model import TrainedModel

Json = dict[str, Any]


def add_test_period(
    clicks: Table,
    items: Table,
    learnt: Examples,
    vocabulary: Table,
    metrics: Json,
    config: SessionsConfig,
    prefixes: PrefixesConfig,
) -> tuple[Examples, Table]:
    """The delivered model's examples and vocabulary. A given test set is never among them."""
    if not metrics["data"]["test_period_is_learnt"]:
        return learnt, vocabulary
    split, vocabulary = all_for_training(clicks, items, config)
    vocabulary = vocabulary.materialize()
    examples = examples_of("train", clicks, items, split, vocabulary, prefixes).materialize()
    return Examples.from_tables(examples), vocabulary


def learn_test_period(
    tested: "TrainedModel",
    test: Table,
    context: Table,
    tested_vocabulary: Table,
    tested_catalogue: Catalogue,
    examples: Examples,
    vocabulary: Table,
    catalogue: Catalogue,
    metrics: Json,
    checkpoints: Path,
    recipes: Json,
) -> "TrainedModel":
    """The ranker goes first, while the network has yet to learn that period."""
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.evaluation.protocol import refit, refit_ranker

    if not metrics["data"]["test_period_is_learnt"]:
        return tested
    recipe, ids = recipes[name := metrics["delivered"]], item_ids(vocabulary)
    model = tested.for_vocabulary(vocabulary_digest(tested_vocabulary), recipe.training.device)
    held_out = HeldOut.from_tables(test, context, tested_vocabulary, tested_catalogue)
    model = refit_ranker(model, held_out.examples, recipe.training.seed, may_add_one=False)
    known = {item: index for index, item in enumerate(item_ids(tested_vocabulary))}
    old_indices = np.array([known.get(item, NO_ITEM) for item in ids])
    examples = examples.with_products(Products.of(ids, catalogue))
    data = old_indices, examples, min(metrics["data"]["train_examples"], len(examples))
    epochs = metrics["training"][name]["best_epoch"]
    model = refit(model, *data, recipe, epochs, checkpoints / file_name(name))
    return TrainedModel(model, digest(ids))


def pack_model_folder(
    trained: "TrainedModel",
    vocabulary: Table,
    examples: Examples,
    catalogue: Catalogue,
    events: Table,
    clicks: Table,
    split: Table,
    reading: Json,
    delivery: Json,
    metrics: Json,
    parameters: Json,
    _report: str,  # so that a run that fails before its report leaves no folder
) -> NewFolder:
    given = Parameters(**parameters)
    learnt = split if metrics["data"]["test_period_is_learnt"] else split.where("split <> 'test'")
    (learnt_until,) = Table(f"SELECT max(date) FROM {learnt}").first_row()
    history, days = None, given.update.history_days or HISTORY_DAYS
    salt = digest([examples.digest(), learnt_until])[:32]
    if not is_published(clicks):
        clicks = clicks.where("split = 'train'") if "split" in clicks.columns else clicks
        history = as_history(Table(f"SELECT * FROM {events} SEMI JOIN {clicks} USING (row)"), salt)
        history = history.materialize()
        history = history.where(f"time >= {window_of(history, days, given.sessions)[0]}")
    data = replace(given.data, **reading["settled"])
    description = {
        "settings": delivery["settings"],
        "preparation": preparation_of(data, given.sessions, given.prefixes),
        "history": {"salt": salt, "days": days, "complete_after": None},
        "predictability": metrics["predictability"],
        "parent": None,
        "nights": [],
    }
    model = trained, vocabulary, examples, catalogue
    return model_folder(*model, learnt_until, metrics, description, history)


def model_folder(
    trained: "TrainedModel",
    vocabulary: Table,
    examples: Examples,
    catalogue: Catalogue,
    learnt_until: int,
    metrics: Json,
    description: Json,
    history: Table | None,
) -> NewFolder:
    ids, name = item_ids(vocabulary), metrics["delivered"]
    model = trained.for_vocabulary(digest(ids))
    manifest = {
        "model": name,
        "reads_histories": model.reads_histories,
        "excludes_current_item": examples.are_moves,
        "data": {
            "fingerprint": digest([ids, examples.digest()]),
            "source": metrics["data"]["source"],
            "items": len(ids),
            "examples": len(examples),
            "learnt_until": learnt_until,
            "steps": metrics["data"]["steps"],
        },
        "metrics": {
            "validation": metrics["validation"].get(name),
            "test": metrics["test"].get(name),
            "statement": metrics["model_statement"],
        },
    }
    clicks = np.bincount(examples.clicks, minlength=len(ids))
    return NewFolder(model, ids, clicks, manifest | description, history, catalogue)
