"""Each node takes every model of the run in turn: the named one, or `mtaw` and `mtaw_plus`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.models import build_model
from mtaw.models.config import BASELINES, ModelConfig, contenders
from mtaw.training.history import SELECTION_METRIC

if TYPE_CHECKING:
    from mtaw.training.storage import Tensors, TrainedModel

Models = dict[str, "TrainedModel"]
ByModel = dict[str, dict[str, Any]]


def choose_epochs(
    train: Table,
    validation: Table,
    vocabulary: Table,
    checkpoints: Path,
    config: ModelConfig,
    recipes: dict[str, Any],
) -> tuple[ByModel, Models]:
    """Also keeps the network that a ranker will learn from, which has not seen validation."""
    from mtaw.evaluation import protocol
    from mtaw.training.storage import TrainedModel

    examples = Examples.from_tables(train), Examples.from_tables(validation)
    histories, networks = {}, {}
    for name in contenders(config.name):
        history, network = protocol.choose_epochs(
            recipes[name], len(vocabulary.local()), *examples, checkpoints / f"{name}.safetensors"
        )
        histories[name] = asdict(history)
        if network:
            networks[name] = TrainedModel(network, vocabulary_digest(vocabulary))
    return histories, networks


def describe_candidates(
    train: Table, validation: Table, vocabulary: Table, networks: Models
) -> "Tensors":
    if "mtaw_plus" not in networks:
        return {}
    from mtaw.evaluation import second_stage

    network = networks["mtaw_plus"].for_vocabulary(vocabulary_digest(vocabulary))
    examples = Examples.from_tables(train), Examples.from_tables(validation)
    return second_stage.describe_candidates(network, *examples)


def fit_ranker(
    described: "Tensors", histories: ByModel, recipes: dict[str, Any]
) -> tuple["Tensors", ByModel]:
    """Its weights, and what validation says of each whole model."""
    verdicts = {
        name: {"validation": history["epochs"][history["best_epoch"] - 1]["validation"]}
        for name, history in histories.items()
        if history["epochs"]
    }
    if not described:
        return {}, verdicts
    from mtaw.evaluation.second_stage import choose_ranker

    seed = recipes["mtaw_plus"].training.seed
    weights, verdict = choose_ranker(described, verdicts["mtaw_plus"]["validation"], seed)
    return weights, verdicts | {"mtaw_plus": verdict}


def join_train_and_validation(train: Table, validation: Table, vocabulary: Table) -> "Tensors":
    """All that precedes the test period, which the final models learn from."""
    from mtaw.training.storage import as_tensors

    return as_tensors(Examples.to_learn(len(vocabulary.local()), train, validation))


def train_final_networks(
    learnt: "Tensors",
    vocabulary: Table,
    histories: ByModel,
    checkpoints: Path,
    recipes: dict[str, Any],
) -> Models:
    """Train anew, for the chosen number of epochs."""
    from mtaw.evaluation.protocol import fit_model
    from mtaw.training.storage import TrainedModel, as_examples

    examples, item_count = as_examples(learnt), len(vocabulary.local())
    networks = {}
    for name, history in histories.items():
        checkpoint = checkpoints / f"{name}.safetensors"
        network = fit_model(recipes[name], item_count, examples, history["best_epoch"], checkpoint)
        networks[name] = TrainedModel(network, vocabulary_digest(vocabulary))
    return networks


def add_ranker(learnt: "Tensors", vocabulary: Table, networks: Models, ranker: "Tensors") -> Models:
    """With an index of all the sessions that precede the test period."""
    if not ranker:
        return networks
    from mtaw.evaluation.second_stage import with_ranker
    from mtaw.training.storage import TrainedModel, as_examples

    digest, examples = vocabulary_digest(vocabulary), as_examples(learnt)
    model = with_ranker(networks["mtaw_plus"].for_vocabulary(digest), ranker, examples)
    return networks | {"mtaw_plus": TrainedModel(model, digest)}


def deliver_best(
    models: Models, verdicts: ByModel, recipes: dict[str, Any]
) -> tuple["TrainedModel", dict[str, Any]]:
    scores = {name: verdict["validation"] for name, verdict in verdicts.items()}
    best = max(models, key=lambda name: scores.get(name, {}).get(SELECTION_METRIC, 0))
    notes = [verdict["note"] for verdict in verdicts.values() if "note" in verdict]
    delivery = {"delivered": best, "validation": scores, "notes": notes}
    return models[best], delivery | {"settings": asdict(recipes[best])}


def fit_baselines(learnt: "Tensors", vocabulary: Table) -> list["TrainedModel"]:
    from mtaw.training.storage import TrainedModel, as_examples

    models = [build_model(ModelConfig(name), len(vocabulary.local())) for name in BASELINES]
    for model in models:
        model.fit(as_examples(learnt))
    return [TrainedModel(model, vocabulary_digest(vocabulary)) for model in models]
