from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.models import build_model
from mtaw.models.config import BASELINES, ModelConfig
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.history import History

if TYPE_CHECKING:
    from mtaw.training.storage import TrainedModel

MAX_VALIDATED = 50_000  # enough examples to tell epochs apart, as each ranks the whole catalogue


def choose_epochs(
    train: Table,
    validation: Table,
    vocabulary: Table,
    checkpoint: Path,
    config: ModelConfig,
    loss: LossConfig,
    training: TrainingConfig,
) -> dict[str, Any]:
    """Train without the validation sessions, until the model stops improving on them."""
    from mtaw.evaluation.ranking import evaluate
    from mtaw.models.base import SoftmaxModel
    from mtaw.training.trainer import Trainer

    model = build_model(config, len(vocabulary.local()), training.seed)
    if not isinstance(model, SoftmaxModel):
        return asdict(History())
    trainer = Trainer(model, Examples.from_tables(train), loss, training)
    validate = partial(evaluate, examples=Examples.from_tables(validation).thinned(MAX_VALIDATED))
    return asdict(trainer.fit(checkpoint, validate))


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
    from mtaw.models.base import SoftmaxModel
    from mtaw.training.storage import TrainedModel
    from mtaw.training.trainer import Trainer

    model = build_model(config, len(vocabulary.local()), training.seed)
    if not isinstance(model, SoftmaxModel):
        return count_clicks(train, validation, vocabulary, config)
    examples = Examples.from_tables(train, validation)
    trainer = Trainer(model, examples, loss, replace(training, epochs=history["best_epoch"]))
    trainer.fit(checkpoint)
    return TrainedModel(trainer.average, vocabulary_digest(vocabulary))


def fit_baselines(train: Table, validation: Table, vocabulary: Table) -> list["TrainedModel"]:
    return [count_clicks(train, validation, vocabulary, ModelConfig(name)) for name in BASELINES]


def count_clicks(
    train: Table, validation: Table, vocabulary: Table, config: ModelConfig
) -> "TrainedModel":
    from mtaw.models.base import CountingModel
    from mtaw.training.storage import TrainedModel

    model = build_model(config, len(vocabulary.local()))
    assert isinstance(model, CountingModel)
    model.fit(Examples.from_tables(train, validation))
    return TrainedModel(model, vocabulary_digest(vocabulary))
