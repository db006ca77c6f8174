"""An update's metrics, its chart and its model folder."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mtaw.artifacts.folder import NewFolder
from mtaw.artifacts.manifest import read_item_ids, read_manifest
from mtaw.data.catalogue import Catalogue
from mtaw.data.examples import Examples
from mtaw.data.preparation.example_account import account_for_examples
from mtaw.data.preparation.history import COLUMNS
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids
from mtaw.evaluation.summary import cautions_about
from mtaw.models.registry import BASELINES
from mtaw.pipelines.delivery.nodes import model_folder
from mtaw.pipelines.evaluation.nodes import common_metrics
from mtaw.project.inheritance import preparation_of
from mtaw.project.parameters import Parameters
from mtaw.serving.config import UpdateConfig

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from mtaw.artifacts.trained_model import TrainedModel

Json = dict[str, Any]

MAX_NIGHTS = 400  # whose running figures a folder remembers


def describe_update(
    source: Json, merge: Json, test: Table, train: Table, vocabulary: Table, split: Table
) -> Json:
    held_out = Table(f"SELECT number AS session FROM {split} WHERE split = 'validation'")
    validation = Table(f"SELECT * FROM {train} SEMI JOIN {held_out} USING (session)")
    new = test.where("is_new")
    period = account_for_examples(
        new, Table(f"SELECT max(time) AS date FROM {new} GROUP BY session")
    )
    if unused := merge["new_events"] - period["rows"]:
        period["no_examples"] = {"lone clicks, bots and stray times": unused} | period[
            "no_examples"
        ]
    return {
        "source": source["label"],
        "new_events": merge["new_events"],
        "train_examples": len(train.where("is_target")),
        "validation_examples": len(validation.where("is_target")),
        "test_examples": period["examples"],
        "items": len(vocabulary),
        "steps": merge["steps"],
        "periods": {"new": period | {"rows": merge["new_events"]}},
    }


def measure(
    by_target: Json,
    results: Json,
    data: Json,
    merge: Json,
    histories: Json,
    delivery: Json,
    update: UpdateConfig,
) -> Json:
    parent, checks = read_manifest(update.folder), merge["checks"] + delivery["gate"]
    name, test = parent["model"], results["test"]
    statement = (
        f"Delivered: {name}, continued on the new events. These are running figures: of the model "
        f"that was in use ({parent['id']:.12}), on those events, before any was learnt."
    )
    failed = [f"Forced past a failed check. {c['text']}" for c in checks if not c["passed"]]
    night = {"until": merge["until"], "examples": data["test_examples"], "forced": bool(failed)}
    for metric in ("P@20", "MRR@20") if test else ():
        night[metric] = {"model": test[name][metric]} | {b: test[b][metric] for b in BASELINES}
    cautions = failed + cautions_about(results["headline"])
    (history,) = histories.values()
    return common_metrics("update", name, statement, cautions, data, results, by_target) | {
        "notes": delivery["notes"],
        "epoch_seconds": [epoch["seconds"] for epoch in history["epochs"]],
        "best_epoch": history["best_epoch"],
        "parent": parent["id"],
        "gate": checks,
        "nights": [*parent.get("nights", []), night][-MAX_NIGHTS:],
    }


def plot_nights(metrics: Json) -> "Figure":
    from mtaw.evaluation.charts import running_figure

    return running_figure(metrics["nights"])


def pack_model_folder(
    trained: "TrainedModel",
    vocabulary: Table,
    train: Table,
    catalogue: Catalogue,
    of_catalogue: Json,
    events: Table,
    split: Table,
    reading: Json,
    merge: Json,
    metrics: Json,
    parameters: Json,
    _report: str,  # so that a run that fails before its report leaves no folder
) -> NewFolder:
    given = Parameters(**parameters)
    parent, data = read_manifest(given.update.folder), replace(given.data, **reading["settled"])
    description = {
        "settings": parent["settings"],
        "preparation": preparation_of(data, given.sessions, given.prefixes),
        "history": merge["history"],
        "predictability": metrics["usual"],
        "parent": parent["id"],
        "nights": metrics["nights"],
    }
    (learnt_until,) = Table(f"SELECT max(date) FROM {split}").first_row()
    examples, history = Examples.from_tables(train), Table(f"SELECT {COLUMNS} FROM {events}")
    if catalogue and not of_catalogue["read"]:  # the parent's table, which predates the new items
        catalogue = catalogue.with_items(
            {*item_ids(vocabulary)} - {*read_item_ids(given.update.folder)}
        )
    model = trained, vocabulary, examples, catalogue
    return model_folder(*model, learnt_until, metrics, description, history)
