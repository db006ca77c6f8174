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
    from mtaw.evaluation.second_stage import Tensors
    from mtaw.training.storage import TrainedModel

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


def train_final_networks(
    train: Table,
    validation: Table,
    vocabulary: Table,
    histories: ByModel,
    checkpoints: Path,
    recipes: dict[str, Any],
) -> Models:
    """Train anew on all that precedes the test period, for the chosen number of epochs."""
    from mtaw.evaluation.protocol import fit_model
    from mtaw.training.storage import TrainedModel

    examples, item_count = Examples.from_tables(train, validation), len(vocabulary.local())
    networks = {}
    for name, history in histories.items():
        checkpoint = checkpoints / f"{name}.safetensors"
        network = fit_model(recipes[name], item_count, examples, history["best_epoch"], checkpoint)
        networks[name] = TrainedModel(network, vocabulary_digest(vocabulary))
    return networks


def add_ranker(
    train: Table, validation: Table, vocabulary: Table, networks: Models, ranker: "Tensors"
) -> Models:
    """With an index of all the sessions that precede the test period."""
    if not ranker:
        return networks
    from mtaw.evaluation.second_stage import with_ranker
    from mtaw.training.storage import TrainedModel

    digest, examples = vocabulary_digest(vocabulary), Examples.from_tables(train, validation)
    model = with_ranker(networks["mtaw_plus"].for_vocabulary(digest), ranker, examples)
    return networks | {"mtaw_plus": TrainedModel(model, digest)}


def deliver_best(models: Models, verdicts: ByModel) -> tuple["TrainedModel", dict[str, Any]]:
    scores = {name: verdict["validation"] for name, verdict in verdicts.items()}
    best = max(models, key=lambda name: scores.get(name, {}).get(SELECTION_METRIC, 0))
    notes = [verdict["note"] for verdict in verdicts.values() if "note" in verdict]
    return models[best], {"delivered": best, "validation": scores, "notes": notes}


def fit_baselines(train: Table, validation: Table, vocabulary: Table) -> list["TrainedModel"]:
    from mtaw.training.storage import TrainedModel

    examples, digest = Examples.from_tables(train, validation), vocabulary_digest(vocabulary)
    models = [build_model(ModelConfig(name), len(vocabulary.local())) for name in BASELINES]
    for model in models:
        model.fit(examples)
    return [TrainedModel(model, digest) for model in models]
