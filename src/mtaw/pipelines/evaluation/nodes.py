from typing import TYPE_CHECKING, Any

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.data.vocabulary import item_ids, vocabulary_digest
from mtaw.evaluation.metrics import CUTOFFS
from mtaw.evaluation.predictions import metrics_by_model, predictions_table
from mtaw.parameters import Parameters

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from mtaw.training.storage import TrainedModel


def rank_catalogue(
    test: Table, vocabulary: Table, trained: dict[str, Any], *baselines: "TrainedModel"
) -> tuple[Table, dict[str, Any]]:
    """The lists, and each model's accuracy on repeated and on new targets."""
    from mtaw.evaluation.by_target import metrics_by_target
    from mtaw.evaluation.ranking import top_items

    examples, digest = Examples.from_tables(test), vocabulary_digest(vocabulary)
    ranked, by_target = {}, {}
    for model in (each.for_vocabulary(digest) for each in (*trained.values(), *baselines)):
        name = model.config.name
        ranked[name] = top_items(model, examples, max(CUTOFFS))
        by_target[name] = metrics_by_target(model, examples, ranked[name])
    return predictions_table(ranked, examples, item_ids(vocabulary)), by_target


def describe_data(
    source: dict[str, Any], train: Table, validation: Table, test: Table, vocabulary: Table
) -> dict[str, Any]:
    counts = [len(table.where("is_target")) for table in (train, validation, test)]
    return {
        "source": source["label"],
        "train_examples": counts[0] + counts[1],
        "validation_examples": counts[1],
        "test_examples": counts[2],
        "items": len(vocabulary),
    }


def measure(
    predictions: Table,
    by_target: dict[str, Any],
    data: dict[str, Any],
    histories: dict[str, Any],
    delivery: dict[str, Any],
) -> dict[str, Any]:
    first = next(iter(histories.values()))
    return {
        "data": data,
        "test": metrics_by_model(predictions, data["items"]),
        "test_by_target": by_target,
        "epoch_seconds": [epoch["seconds"] for epoch in first["epochs"]],
        "best_epoch": first["best_epoch"],
        **{key: delivery[key] for key in ("delivered", "validation", "notes")},
        "is_update": "updated_from" in delivery,
    }


def plot_model_comparison(metrics: dict[str, Any]) -> "Figure":
    from mtaw.evaluation.charts import model_comparison

    return model_comparison(metrics)


def plot_learning(histories: dict[str, Any]) -> "Figure":
    from mtaw.evaluation.charts import learning_curves

    return learning_curves(histories)


def write_report(
    metrics: dict[str, Any],
    comparison: "Figure",
    curves: "Figure",
    histories: dict[str, Any],
    parameters: dict[str, Any],
    rows: dict[str, Any],
) -> str:
    from mtaw.evaluation.report import render_report

    given = Parameters(**parameters)
    settings = given.for_the_record("update" if metrics["is_update"] else "training")
    return render_report(metrics, histories, rows, comparison, curves, settings)
