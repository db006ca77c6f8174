from pathlib import Path
from typing import Any

from mtaw.artifacts.folder import ModelFolder
from mtaw.artifacts.manifest import HISTORY, read_item_ids, read_manifest
from mtaw.data.catalogue import Catalogue
from mtaw.data.config import PrefixesConfig, SessionsConfig
from mtaw.data.preparation.augmentation import examples_of, require_examples
from mtaw.data.preparation.context import context_of
from mtaw.data.preparation.example_account import account_for_examples
from mtaw.data.preparation.history import in_history
from mtaw.data.preparation.split import all_for_testing
from mtaw.data.preparation.steps import steps_of
from mtaw.data.table import Table
from mtaw.data.units import format_time
from mtaw.data.vocabulary import saved_vocabulary
from mtaw.evaluation.held_out import HeldOut
from mtaw.evaluation.summary import cautions_about
from mtaw.pipelines.evaluation.nodes import common_metrics, score_saved_model
from mtaw.serving.config import EvaluateConfig
from mtaw.training.config import TrainingConfig

Json = dict[str, Any]


def select_examples(
    clicks: Table,
    items: Table,
    config: SessionsConfig,
    prefixes: PrefixesConfig,
    evaluate: EvaluateConfig,
) -> tuple[Table, Table, Table, Json]:
    split, account = all_for_testing(clicks, config)
    vocabulary = saved_vocabulary(read_item_ids(evaluate.folder), items)
    test = examples_of("test", clicks, items, split, vocabulary, prefixes)
    return split, vocabulary, require_examples(test, "test", prefixes), account.as_json()


def gather_context(events: Table, clicks: Table, split: Table) -> Table:
    return context_of(
        events, clicks, split, "split = 'test'" if "split" in clicks.columns else "true"
    )


def rank_with_saved_model(
    test: Table,
    context: Table,
    vocabulary: Table,
    catalogue: Catalogue,
    config: EvaluateConfig,
    training: TrainingConfig,
) -> tuple[Table, Json, Json]:
    """Its lists are those that it would serve, so they hold no product that is out of stock."""
    held_out = HeldOut.from_tables(test, context, vocabulary, catalogue)
    saved = ModelFolder.open(config.folder)
    return score_saved_model(saved, held_out, training.device, config.k, in_stock_only=True)


def measure(
    by_target: Json,
    results: Json,
    source: Json,
    events: Table,
    split: Table,
    test: Table,
    config: EvaluateConfig,
) -> Json:
    manifest, period = read_manifest(config.folder), account_for_examples(test, split)
    data = {
        "source": source["label"],
        "train_examples": manifest["data"]["examples"],
        "validation_examples": 0,
        "test_examples": period["examples"],
        "items": manifest["data"]["items"],
        "steps": steps_of(split),
        "periods": {"test": period},
    }
    cautions = cautions_about(results["headline"])
    if data["steps"]:
        cautions = [*_already_learnt(config.folder, manifest, events, test), *cautions]
        if not manifest.get("excludes_current_item"):
            cautions.append(
                "This model can list the item that is being viewed. The figures are of its lists "
                "without that item, so pass it in `block` to get them."
            )
    name = manifest["model"]
    statement = f"These figures are of the saved {name} ({manifest['id']:.12}), as it is."
    return common_metrics("evaluate", name, statement, cautions, data, results, by_target)


def _already_learnt(folder: Path, manifest: Json, events: Table, test: Table) -> list[str]:
    """The folder's history tells for certain. Beyond it, only the dates can tell."""
    until, targets = manifest["data"]["learnt_until"], test.where("is_target")
    early = targets.where(f"time <= {until}")
    total, early_count, learnt = len(targets), len(early), 0
    if early_count and HISTORY in manifest["checksums"]:
        stored = in_history(events, Table.read(folder / HISTORY), manifest["history"]["salt"])
        learnt = len(Table(f"SELECT * FROM {early} SEMI JOIN {stored} USING (row)"))
    cautions = []
    if learnt:
        cautions.append(
            f"The model has already learnt {learnt:,} of these {total:,} moves, so the figures are "
            "higher than a live site's."
        )
    if early_count > learnt:
        cautions.append(
            f"{early_count - learnt:,} of these {total:,} moves date from the period that the "
            f"model has already learnt, up to {format_time(until)[:19]} UTC, which may flatter it."
        )
    return cautions
