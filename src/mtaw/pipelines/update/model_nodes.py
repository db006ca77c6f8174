"""Score the model in use, continue it, and hold both the data and the new model to the gate."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mtaw.artifacts.folder import ModelFolder
from mtaw.data.catalogue import Catalogue
from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.data.schema import NO_ITEM
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids, vocabulary_digest
from mtaw.evaluation.held_out import HeldOut
from mtaw.evaluation.metrics import example_scores
from mtaw.evaluation.predictions import predictions_table
from mtaw.pipelines.evaluation.nodes import score_saved_model
from mtaw.serving.config import UpdateConfig
from mtaw.training.config import Recipe, TrainingConfig
from mtaw.training.history import SELECTION_METRIC, History

if TYPE_CHECKING:
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.models.base import Model

logger = logging.getLogger(__name__)

Json = dict[str, Any]

MAX_HELD_OUT, MAX_OLDER = 10_000, 500  # examples that the gate scores


def score_model_in_use(
    test: Table,
    context: Table,
    vocabulary: Table,
    catalogue: Catalogue,
    update: UpdateConfig,
    training: TrainingConfig,
) -> tuple[Table, Json, Json]:
    """The running figure. Its results also say what is usual for this shop."""
    from mtaw.pipelines.update.format_1 import predictability_of

    old = ModelFolder.open(update.folder)
    held_out = HeldOut.from_tables(test, context, vocabulary, catalogue)
    usual = old.manifest.get("predictability") or predictability_of(old)
    if not len(held_out.examples):
        nothing: Json = {
            "headline": None,
            "test": {},
            "test_live": {},
            "test_breakdowns": {},
            "predictability": None,
        }
        return predictions_table({}, held_out.examples, []), {}, nothing | {"usual": usual}
    lists, by_target, results = score_saved_model(old, held_out, training.device)
    return lists, by_target, results | {"usual": usual}


def check_new_data(results: Json, data: Json, merge: Json, update: UpdateConfig) -> list[Json]:
    from mtaw.evaluation import gate

    tonight = results["predictability"]
    checks = gate.check_data(tonight, results["usual"]) if tonight else []
    moves, old_moves = data["test_examples"], data["train_examples"] - data["test_examples"]
    checks.append(
        gate.check_moves(moves, merge["new_events"], max(0, old_moves), merge["old_events"])
    )
    return gate.enforce(checks, force=update.force)


def check_trial_update(
    table: Table,
    split: Table,
    vocabulary: Table,
    catalogue: Catalogue,
    data_checks: list[Json],
    checkpoints: Path,
    update: UpdateConfig,
    training: TrainingConfig,
) -> list[Json]:
    """Continue the model without the latest new sessions, and judge it on those."""
    from mtaw.evaluation import gate, results

    validation = _examples_in(table, split.where("split = 'validation'"))[0].thinned(MAX_HELD_OUT)
    if not len(validation):
        return data_checks
    logger.info("A trial update, which leaves out the latest new sessions for the gate")
    learnt, is_new = _examples_in(table, split.where("split = 'train'"))
    parent = _Parent.load(vocabulary, catalogue, update, training)
    trial, _ = parent.continued(learnt, is_new, checkpoints / "trial.safetensors")
    others = {
        name: _scores(results.as_baseline(model, validation), validation)
        for name, model in results.baselines(np.bincount(learnt.clicks)).items()
    }
    ours, old = (
        _scores(trial, validation.with_products(parent.new_products)),
        parent.scores(validation),
    )
    checks = gate.check_on_new_sessions(ours, old, others, validation.sessions)
    return data_checks + gate.enforce(checks, force=update.force)


def continue_model(
    table: Table,
    split: Table,
    vocabulary: Table,
    catalogue: Catalogue,
    earlier_checks: list[Json],
    checkpoints: Path,
    update: UpdateConfig,
    training: TrainingConfig,
    *new_moves: Any,  # as `HeldOut.from_tables` takes them
) -> tuple[dict[str, "TrainedModel"], "TrainedModel", Json, Json]:
    """From the model in use again, now on all the new sessions."""
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.evaluation import gate
    from mtaw.evaluation.protocol import refit_ranker

    examples, is_new = _examples_in(table, split)
    parent = _Parent.load(vocabulary, catalogue, update, training)
    unlearnt = HeldOut.from_tables(*new_moves).examples
    start = replace(
        parent, model=refit_ranker(parent.model, unlearnt, training.seed, may_add_one=True)
    )
    model, history = start.continued(examples, is_new, checkpoints / "final.safetensors")
    older, checks = examples.take(~is_new).thinned(MAX_OLDER), []
    if len(older) and is_new.any():
        ours, old = _scores(model, older.with_products(parent.new_products)), parent.scores(older)
        checks = [gate.check_on_old_sessions(ours, old, older.sessions)]
    name, kept = model.config.name, np.count_nonzero(parent.indices < parent.model.item_count)
    note = (
        f"Continued {name} on {is_new.sum():,} examples of new or longer sessions, with "
        f"{model.item_count - kept:,} new items."
    )
    if dropped := parent.model.item_count - kept:
        note += f" {dropped:,} items have no click left in the window, and are dropped."
    delivery = {"notes": [note], "gate": earlier_checks + gate.enforce(checks, force=update.force)}
    trained = TrainedModel(model, vocabulary_digest(vocabulary))
    return {name: trained}, trained, {name: asdict(history)}, delivery


@dataclass(frozen=True)
class _Parent:
    """The model in use, as seen from the new vocabulary."""

    model: "Model"
    indices: np.ndarray  # its own index for each item; beyond its catalogue if it lacks the item
    recipe: Recipe  # its own settings, made gentler
    replay: float
    products: Products  # by its own indices
    new_products: Products

    @classmethod
    def load(
        cls, vocabulary: Table, catalogue: Catalogue, update: UpdateConfig, training: TrainingConfig
    ) -> "_Parent":
        folder, ids = ModelFolder.open(update.folder), item_ids(vocabulary)
        products = Products.of(folder.item_ids, catalogue)
        known = {item: index for index, item in enumerate(products.ids)}
        indices = [known.get(item, len(known) + n) for n, item in enumerate(ids)]
        recipe = Recipe().but(**folder.manifest["settings"]).slowed(update.learning_rate_share)
        gentle = {
            "epochs": update.epochs,
            "averaged_epochs": 0,  # the newest sessions come last, and an average would dilute them
            **{key: getattr(training, key) for key in ("seed", "device", "precision")},
        }
        return cls(
            folder.load_model(training.device),
            np.array(indices),
            recipe.but(training=gentle),
            update.replay,
            products,
            Products.of(ids, catalogue),
        )

    def scores(self, examples: Examples) -> np.ndarray:
        own = replace(examples, clicks=self.indices[examples.clicks])
        return _scores(self.model, own.with_products(self.products))

    def continued(
        self, examples: Examples, is_new: np.ndarray, checkpoint: Path
    ) -> tuple["Model", History]:
        from mtaw.evaluation.protocol import update

        # The new vocabulary begins with the items that stay. A trial lacks the very newest ones.
        is_kept = self.indices < self.model.item_count
        count = max(int(is_kept.sum()), int(examples.clicks.max()) + 1)
        indices = np.where(is_kept, self.indices, NO_ITEM)[:count]
        examples = examples.with_products(self.new_products)
        return update(self.model, indices, examples, is_new, self.recipe, self.replay, checkpoint)


def _examples_in(table: Table, sessions: Table) -> tuple[Examples, np.ndarray]:
    """The examples of these rows of the split, and whether each one's session is new."""
    chosen = Table(f"SELECT number AS session, is_new FROM {sessions}")
    table = Table(f"SELECT * FROM {table} JOIN {chosen} USING (session)")
    targets = table.where("is_target").local().order("session").select("is_new")
    return Examples.from_tables(table), np.asarray(targets.fetchnumpy()["is_new"])


def _scores(model: "Model", examples: Examples) -> np.ndarray:
    from mtaw.evaluation.ranking import top_items

    lists = top_items(model, examples)
    return example_scores(lists, examples.targets)[SELECTION_METRIC]
