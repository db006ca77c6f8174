import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mtaw.data.config import SessionsConfig
from mtaw.data.examples import Examples
from mtaw.data.sessions import is_published
from mtaw.data.split import Known, filter_and_split
from mtaw.data.table import Table
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.errors import UserError
from mtaw.serving.config import UpdateConfig
from mtaw.serving.manifest import ITEMS, read_manifest
from mtaw.training.config import Recipe, TrainingConfig

if TYPE_CHECKING:
    from mtaw.training.storage import Tensors, TrainedModel


def split_newer_sessions(
    clicks: Table, items: Table, config: SessionsConfig, update: UpdateConfig
) -> tuple[Table, Table, dict[str, Any]]:
    if is_published(clicks):
        raise UserError("An update needs a log with times, and a published split has none.")
    folder = _folder(update)
    learnt_until = read_manifest(folder)["data"]["learnt_until"]
    known = Known(json.loads((folder / ITEMS).read_bytes())["ids"], learnt_until)
    split, vocabulary, account = filter_and_split(clicks, items, config, known)
    return split, vocabulary, account.as_json()


def join_old_and_new(
    train: Table, validation: Table, split: Table, update: UpdateConfig
) -> "Tensors":
    """The old model's test period counts as new too, unless the newer log covers it."""
    import torch

    from mtaw.serving.folder import read_sessions
    from mtaw.training.continuing import fuller_history
    from mtaw.training.storage import as_tensors

    learnt, held_out, dates = read_sessions(_folder(update))
    until = read_manifest(_folder(update))["data"]["learnt_until"]
    newer = Table(f"SELECT min(date), min(number) FROM {split} WHERE date > {until}")
    earliest, first_session = newer.first_row()
    is_older = f"is_target AND session < {first_session}"
    logged = Examples.from_tables(train, validation)
    is_new = np.arange(len(logged)) >= len(train.where(is_older)) + len(validation.where(is_older))
    older = fuller_history(learnt, logged.take(~is_new))
    parts = older, held_out.take(dates < earliest), logged.take(is_new)
    return as_tensors(Examples.joined(*parts)) | {"first_new": torch.tensor(len(older))}


def continue_model(
    tensors: "Tensors",
    vocabulary: Table,
    checkpoints: Path,
    update: UpdateConfig,
    training: TrainingConfig,
) -> tuple[dict[str, "TrainedModel"], "TrainedModel", dict[str, Any], dict[str, Any]]:
    """With the settings that the model was trained with. A ranker keeps its weights."""
    from mtaw.serving.folder import ModelFolder
    from mtaw.training.continuing import continue_training
    from mtaw.training.storage import TrainedModel, as_examples

    old, examples = ModelFolder.load(_folder(update)), as_examples(tensors)
    name, item_count = old.model.config.name, len(vocabulary.local())
    recipe = Recipe().but(**old.manifest["settings"])
    share, own = update.learning_rate_share, recipe.training
    gentle = recipe.but(
        training={
            "epochs": update.epochs,
            "learning_rate": share * own.learning_rate,
            "encoder_learning_rate": share * (own.encoder_learning_rate or own.learning_rate),
            **{key: getattr(training, key) for key in ("seed", "device", "precision")},
        }
    )
    first_new, network = int(tensors["first_new"]), getattr(old.model, "network", old.model)
    checkpoint = checkpoints / f"{name}.safetensors"
    model, history = continue_training(
        network, item_count, examples, first_new, gentle, update.replay, checkpoint
    )
    if network is not old.model:
        from mtaw.evaluation.second_stage import with_ranker

        model = with_ranker(model, old.model.get_submodule("ranker").state_dict(), examples)
    note = (
        f"Continued {name} ({old.manifest['id']:.12}) on {len(examples) - first_new:,} newer "
        f"examples, with {item_count - old.model.item_count:,} new items."
    )
    delivery = {"delivered": name, "validation": {}, "notes": [note], "settings": asdict(recipe)}
    delivery["updated_from"] = old.manifest["id"]
    trained = TrainedModel(model, vocabulary_digest(vocabulary))
    return {name: trained}, trained, {name: asdict(history)}, delivery


def _folder(update: UpdateConfig) -> Path:
    return Path(str(update.model)).expanduser()
