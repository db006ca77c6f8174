from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mtaw.data.config import PrefixesConfig, SessionsConfig
from mtaw.data.examples import Examples
from mtaw.data.preparation.augmentation import examples_of
from mtaw.data.preparation.history import as_history, window_of
from mtaw.data.preparation.sessions import is_published
from mtaw.data.preparation.split import all_for_training
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids, vocabulary_digest
from mtaw.files import digest
from mtaw.project.inheritance import preparation_of
from mtaw.project.parameters import Parameters
from mtaw.serving.config import HISTORY_DAYS

if TYPE_CHECKING:
    from mtaw.artifacts.folder import ModelFolder
    from mtaw.training.storage import Tensors, TrainedModel

Json = dict[str, Any]


def add_test_period(
    clicks: Table,
    items: Table,
    learnt: "Tensors",
    vocabulary: Table,
    metrics: Json,
    config: SessionsConfig,
    prefixes: PrefixesConfig,
) -> tuple["Tensors", Table]:
    """The delivered model's examples and vocabulary. A given test set is never among them."""
    from mtaw.training.storage import as_tensors

    if not metrics["data"]["test_period_is_learnt"]:
        return learnt, vocabulary
    split, vocabulary = all_for_training(clicks, items, config)
    vocabulary = vocabulary.materialize()
    examples = examples_of("train", clicks, items, split, vocabulary, prefixes).materialize()
    return as_tensors(Examples.from_tables(examples)), vocabulary


def learn_test_period(
    tested: "TrainedModel",
    tensors: "Tensors",
    vocabulary: Table,
    ranker: "Tensors",
    metrics: Json,
    checkpoints: Path,
    recipes: Json,
) -> "TrainedModel":
    """Train anew, with the epochs and the ranker that validation chose."""
    from mtaw.evaluation.protocol import fit_model
    from mtaw.training.storage import TrainedModel, as_examples

    if not metrics["data"]["test_period_is_learnt"]:
        return tested
    name, examples = metrics["delivered"], as_examples(tensors)
    epochs, checkpoint = (
        metrics["training"][name]["best_epoch"],
        checkpoints / f"{name}.safetensors",
    )
    model = fit_model(recipes[name], len(vocabulary.local()), examples, epochs, checkpoint)
    if ranker and recipes[name].model.wants_a_ranker:
        from mtaw.evaluation.second_stage import with_ranker

        model = with_ranker(model, ranker, examples)
    return TrainedModel(model, vocabulary_digest(vocabulary))


def pack_model_folder(
    trained: "TrainedModel",
    vocabulary: Table,
    tensors: "Tensors",
    events: Table,
    clicks: Table,
    split: Table,
    reading: Json,
    delivery: Json,
    metrics: Json,
    parameters: Json,
    _report: str,  # so that the folder, which marks a run as finished, is written last
) -> tuple["ModelFolder", Table | None]:
    from mtaw.training.storage import as_examples

    given, examples = Parameters(**parameters), as_examples(tensors)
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
    return model_folder(trained, vocabulary, examples, learnt_until, metrics, description), history


def model_folder(
    trained: "TrainedModel",
    vocabulary: Table,
    examples: Examples,
    learnt_until: int,
    metrics: Json,
    description: Json,
) -> "ModelFolder":
    from mtaw.artifacts.folder import ModelFolder

    ids, name = item_ids(vocabulary), metrics["delivered"]
    manifest = {
        "model": name,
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
    model, clicks = (
        trained.for_vocabulary(digest(ids)),
        np.bincount(examples.clicks, None, len(ids)),
    )
    return ModelFolder(model, ids, clicks, manifest | description)
