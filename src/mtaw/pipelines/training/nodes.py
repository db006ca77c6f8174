from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.models import build_model
from mtaw.models.config import BASELINES, ModelConfig
from mtaw.training.config import LossConfig, Recipe, TrainingConfig

if TYPE_CHECKING:
    from mtaw.training.storage import TrainedModel


def choose_epochs(
    train: Table,
    validation: Table,
    vocabulary: Table,
    checkpoint: Path,
    config: ModelConfig,
    loss: LossConfig,
    training: TrainingConfig,
) -> dict[str, Any]:
    from mtaw.evaluation import protocol

    examples = Examples.from_tables(train), Examples.from_tables(validation)
    recipe = Recipe(config, loss, training)
    return asdict(protocol.choose_epochs(recipe, len(vocabulary.local()), *examples, checkpoint))


def train_final_model(
    train: Table,
    validation: Table,
    vocabulary: Table,
    history: dict[str, Any],
    checkpoint: Path,
    config: ModelConfig,
    loss: LossConfig,
    training: TrainingConfig,
) -> "TrainedModel":
    """Train anew on all that precedes the test period, for the chosen number of epochs."""
    from mtaw.evaluation.protocol import fit_model
    from mtaw.training.storage import TrainedModel

    recipe, examples = Recipe(config, loss, training), Examples.from_tables(train, validation)
    model = fit_model(recipe, len(vocabulary.local()), examples, history["best_epoch"], checkpoint)
    return TrainedModel(model, vocabulary_digest(vocabulary))


def fit_baselines(train: Table, validation: Table, vocabulary: Table) -> list["TrainedModel"]:
    from mtaw.training.storage import TrainedModel

    examples, digest = Examples.from_tables(train, validation), vocabulary_digest(vocabulary)
    models = [build_model(ModelConfig(name), len(vocabulary.local())) for name in BASELINES]
    for model in models:
        model.fit(examples)
    return [TrainedModel(model, digest) for model in models]
