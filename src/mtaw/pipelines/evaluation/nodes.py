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


def rank_catalogue(test: Table, vocabulary: Table, *trained: "TrainedModel") -> Table:
    from mtaw.evaluation.ranking import top_items

    examples, digest = Examples.from_tables(test), vocabulary_digest(vocabulary)
    models = {model.config.name: model for model in (t.for_vocabulary(digest) for t in trained)}
    ranked = {name: top_items(model, examples, max(CUTOFFS)) for name, model in models.items()}
    return predictions_table(ranked, examples, item_ids(vocabulary))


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


def measure(predictions: Table, data: dict[str, Any], history: dict[str, Any]) -> dict[str, Any]:
    return {
        "data": data,
        "test": metrics_by_model(predictions, data["items"]),
        "epoch_seconds": [epoch["seconds"] for epoch in history["epochs"]],
        "best_epoch": history["best_epoch"],
    }


def plot_model_comparison(metrics: dict[str, Any]) -> "Figure":
    from mtaw.evaluation.charts import model_comparison

    return model_comparison(metrics)


def plot_learning(history: dict[str, Any]) -> "Figure":
    from mtaw.evaluation.charts import learning_curves

    return learning_curves(history)


def write_report(
    metrics: dict[str, Any],
    comparison: "Figure",
    curves: "Figure",
    parameters: dict[str, Any],
    rows: dict[str, Any],
) -> str:
    from mtaw.evaluation.report import render_report

    return render_report(
        metrics, rows, comparison, curves, Parameters(**parameters).for_the_record()
    )
