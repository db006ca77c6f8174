"""Fit any model, in the way that its kind needs."""

from pathlib import Path

from mtaw.data.examples import Examples
from mtaw.models.base import CountingModel, Model, SoftmaxModel
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.history import History
from mtaw.training.trainer import Trainer, Validate


def fit_model(
    model: Model,
    examples: Examples,
    loss: LossConfig,
    training: TrainingConfig,
    checkpoint: Path,
    validate: Validate | None = None,
) -> tuple[Model, History]:
    if isinstance(model, SoftmaxModel):
        return Trainer(model, examples, loss, training).fit(checkpoint, validate)
    assert isinstance(model, CountingModel)
    model.fit(examples)
    return model, History()
