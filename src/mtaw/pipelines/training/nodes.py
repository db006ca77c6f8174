"""Each node takes every model of the run in turn: the named one, or `mtaw` and `mtaw_plus`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtaw.data.catalogue import Catalogue
from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids, vocabulary_digest
from mtaw.evaluation.held_out import selection_data
from mtaw.models.registry import BASELINES, build_model, contenders, file_name
from mtaw.training.config import Recipe
from mtaw.training.history import SELECTION_METRIC

if TYPE_CHECKING:
    from mtaw.artifacts.trained_model import TrainedModel

Models = dict[str, "TrainedModel"]
ByModel = dict[str, dict[str, Any]]


def select_models(
    train: Table,
    validation: Table,
    context: Table,
    vocabulary: Table,
    catalogue: Catalogue,
    checkpoints: Path,
    model: dict[str, Any],
    recipes: dict[str, Any],
) -> tuple[Models, ByModel, ByModel]:
    """Each model as validation chose it, its epochs, and what validation says of it."""
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.evaluation.protocol import select

    data = selection_data(train, validation, context, vocabulary, catalogue)
    digest, models, histories, verdicts = vocabulary_digest(vocabulary), {}, {}, {}
    for name in contenders(model["name"]):
        checkpoint = checkpoints / file_name(name)
        best, history, verdicts[name] = select(recipes[name], *data, checkpoint)
        models[name] = TrainedModel(best, digest)
        histories[name] = asdict(history)
    return models, histories, verdicts


def join_train_and_validation(train: Table, validation: Table, vocabulary: Table) -> Examples:
    """All that precedes the test period, which the tested models learn from."""
    return Examples.to_learn(len(vocabulary.local()), train, validation)


def refit_models(
    selected: Models,
    histories: ByModel,
    verdicts: ByModel,
    train: Table,
    examples: Examples,
    vocabulary: Table,
    catalogue: Catalogue,
    checkpoints: Path,
    recipes: dict[str, Any],
    _gamma: float,  # the recipes have it; as an input, it can be searched for in `kedro viz`
) -> Models:
    """So that they also learn the validation sessions."""
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.evaluation.protocol import refit, same_items

    digest, learnt, models = vocabulary_digest(vocabulary), len(train.where("is_target")), {}
    examples = examples.with_products(Products.of(item_ids(vocabulary), catalogue))
    for name, history in histories.items():
        model = selected[name].for_vocabulary(digest)
        data = same_items(model, len(vocabulary.local())), examples, learnt
        checkpoint = checkpoints / file_name(name)
        recipe = _for_refitting(recipes[name], verdicts)
        model = refit(model, *data, recipe, history["best_epoch"], checkpoint)
        models[name] = TrainedModel(model, digest)
    return models


def deliver_best(
    models: Models, verdicts: ByModel, recipes: dict[str, Any]
) -> tuple["TrainedModel", dict[str, Any]]:
    scores = {name: verdict["validation"] for name, verdict in verdicts.items()}
    best = _best(verdicts)
    notes = [verdict["note"] for verdict in verdicts.values() if "note" in verdict]
    notes += [
        f"{name} was behind on validation, so it was continued on those sessions and not "
        "retrained. That is quicker, and may lower its test figures."
        for name in verdicts
        if _for_refitting(recipes[name], verdicts) != recipes[name]
    ]
    delivery = {"delivered": best, "validation": scores, "notes": notes}
    return models[best], delivery | {"settings": asdict(recipes[best])}


def fit_baselines(examples: Examples, vocabulary: Table) -> list["TrainedModel"]:
    from mtaw.artifacts.trained_model import TrainedModel

    models = [build_model({"name": name}, len(vocabulary.local())) for name in BASELINES]
    for model in models:
        model.fit(examples)
    return [TrainedModel(model, vocabulary_digest(vocabulary)) for model in models]


def _best(verdicts: ByModel) -> str:
    return max(verdicts, key=lambda name: verdicts[name]["validation"][SELECTION_METRIC])


def _for_refitting(recipe: Recipe, verdicts: ByModel) -> Recipe:
    """`auto` spends the time of retraining only on the model that will be delivered."""
    if recipe.training.refit == "auto" and recipe.name != _best(verdicts):
        return recipe.but(training={"refit": "continue"})
    return recipe
