from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtaw.data.engine import Table
from mtaw.data.examples import Examples
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.evaluation.metrics import CUTOFFS, ranking_metrics
from mtaw.models import build_model
from mtaw.models.config import BASELINES, ModelConfig
from mtaw.training.config import LossConfig, TrainingConfig

if TYPE_CHECKING:
    from mtaw.models.base import Model
    from mtaw.training.storage import TrainedModel


def train_until_validation_peaks(
    train: Table,
    validation: Table,
    vocabulary: Table,
    checkpoint: Path,
    model_config: ModelConfig,
    loss: LossConfig,
    training: TrainingConfig,
) -> tuple["TrainedModel", dict[str, Any]]:
    from mtaw.evaluation.ranking import top_items
    from mtaw.training.fitting import fit_model
    from mtaw.training.storage import TrainedModel

    held_out = Examples.from_tables(validation)

    def validate(model: "Model") -> dict[str, float]:
        ranked = top_items(model, held_out, max(CUTOFFS))
        return ranking_metrics(ranked, held_out.targets, model.item_count)

    untrained = build_model(model_config, len(vocabulary), training.seed)
    model, history = fit_model(
        untrained, Examples.from_tables(train), loss, training, checkpoint, validate
    )
    return TrainedModel(model, vocabulary_digest(vocabulary)), asdict(history)


def learn_from_validation_too(
    selected: "TrainedModel",
    train: Table,
    validation: Table,
    vocabulary: Table,
    checkpoint: Path,
    loss: LossConfig,
    training: TrainingConfig,
) -> "TrainedModel":
    from mtaw.training.fitting import fit_model
    from mtaw.training.storage import TrainedModel

    digest = vocabulary_digest(vocabulary)
    model, _ = fit_model(
        selected.for_vocabulary(digest),
        Examples.from_tables(train, validation),
        loss,
        replace(training, epochs=training.final_epochs),
        checkpoint,
    )
    return TrainedModel(model, digest)


def fit_baselines(train: Table, validation: Table, vocabulary: Table) -> list["TrainedModel"]:
    from mtaw.models.base import CountingModel
    from mtaw.training.storage import TrainedModel

    examples, digest = Examples.from_tables(train, validation), vocabulary_digest(vocabulary)
    baselines = []
    for name in BASELINES:
        model = build_model(ModelConfig(name), len(vocabulary))
        assert isinstance(model, CountingModel)
        model.fit(examples)
        baselines.append(TrainedModel(model, digest))
    return baselines
