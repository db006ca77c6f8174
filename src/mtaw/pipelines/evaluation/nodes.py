from typing import TYPE_CHECKING, Any

from mtaw.data.catalogue import Catalogue
from mtaw.data.events import Events
from mtaw.data.examples import Examples
from mtaw.data.preparation.example_account import account_for_examples
from mtaw.data.preparation.steps import steps_of
from mtaw.data.table import Table
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.evaluation.held_out import HeldOut
from mtaw.evaluation.predictions import predictions_table
from mtaw.evaluation.summary import cautions_about, convergence
from mtaw.project.parameters import Parameters
from mtaw.training.config import TrainingConfig

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from mtaw.artifacts.folder import ModelFolder
    from mtaw.artifacts.trained_model import TrainedModel
    from mtaw.models.base import Model

Json = dict[str, Any]


def rank_catalogue(
    test: Table,
    context: Table,
    vocabulary: Table,
    catalogue: Catalogue,
    learnt: Examples,
    trained: dict[str, "TrainedModel"],
    delivery: Json,
    training: TrainingConfig,
    *baselines: "TrainedModel",
) -> tuple[Table, Json, Json]:
    digest, device = vocabulary_digest(vocabulary), training.device
    models = {name: model.for_vocabulary(digest, device) for name, model in trained.items()}
    others = {m.config.name: m for m in (each.for_vocabulary(digest, device) for each in baselines)}
    held_out = HeldOut.from_tables(test, context, vocabulary, catalogue)
    return _lists_and_results(models, others, delivery["delivered"], held_out, learnt.events())


def score_saved_model(
    saved: "ModelFolder", test: HeldOut, device: str, k: int = 20, *, in_stock_only: bool = False
) -> tuple[Table, Json, Json]:
    """The baselines count the clicks that the model has learnt."""
    from mtaw.evaluation.live import learnt_by
    from mtaw.evaluation.results import baselines

    name, model = saved.manifest["model"], saved.load_model(device)
    others, learnt = baselines(saved.item_clicks), learnt_by(saved, model)
    return _lists_and_results({name: model}, others, name, test, learnt, k, in_stock_only)


def _lists_and_results(
    models: dict[str, "Model"],
    baselines: dict[str, "Model"],
    subject: str,
    test: HeldOut,
    learnt: Events,
    k: int = 20,
    in_stock_only: bool = False,
) -> tuple[Table, Json, Json]:
    """The predictions, each model's accuracy on each kind of target, and the rest."""
    from mtaw.evaluation.results import assess

    ranked, results = assess(models, baselines, subject, test, learnt, k, in_stock_only)
    predictions = predictions_table(ranked, test.examples, test.item_ids)
    return predictions, results.pop("test_by_target"), results


def describe_data(
    source: Json, train: Table, validation: Table, test: Table, vocabulary: Table, split: Table
) -> Json:
    periods = {
        name: account_for_examples(table, split.where(f"split = '{name}'"))
        for name, table in {"train": train, "validation": validation, "test": test}.items()
    }
    items = len(vocabulary)
    learnt_in_validation = len(Examples.to_learn(items, validation))
    return {
        "source": source["label"],
        "train_examples": periods["train"]["examples"] + learnt_in_validation,
        "validation_examples": periods["validation"]["examples"],
        "test_examples": periods["test"]["examples"],
        "items": items,
        "steps": steps_of(split),
        "periods": periods,
        # Only a test period that was cut from the user's own log has a start.
        "test_period_is_learnt": bool(len(split.where("split = 'test' AND since IS NOT NULL"))),
    }


def measure(results: Json, by_target: Json, data: Json, histories: Json, delivery: Json) -> Json:
    name, first = delivery["delivered"], next(iter(histories.values()))
    training = {model: convergence(model, history) for model, history in histories.items()}
    cautions = cautions_about(results["headline"])
    if not training[name]["converged"]:
        cautions.append(training[name]["text"])
    test_from, learnt_until = (
        data["periods"]["test"]["first"],
        data["periods"]["validation"]["last"],
    )
    if test_from and test_from < learnt_until:
        cautions.append(
            "The test log begins before the training log ends. The model has thus seen the future "
            "of some test sessions, and a live site would get less."
        )
    statement = f"Delivered: {name}" + (", the best on validation." if len(training) > 1 else ".")
    if data["test_period_is_learnt"]:
        statement += (
            " These figures are of it as trained before the test period. The delivered folder has "
            "since been trained on that period too."
        )
    else:
        statement += " These figures are of that very model, which never learns the test set."
    return common_metrics("training", name, statement, cautions, data, results, by_target) | {
        "validation": delivery["validation"],
        "notes": delivery["notes"],
        "training": training,
        "epoch_seconds": [epoch["seconds"] for epoch in first["epochs"]],
        "best_epoch": first["best_epoch"],
    }


def common_metrics(
    kind: str,
    model: str,
    statement: str,
    cautions: list[str],
    data: Json,
    results: Json,
    by_target: Json,
) -> Json:
    """The keys that every `metrics.json` of one model has."""
    return {
        "kind": kind,
        "delivered": model,
        "model_statement": statement,
        "headline": results["headline"],
        "cautions": cautions,
        "data": data,
        **results,
        "test_by_target": by_target,
        "validation": {},
        "notes": [],
        "training": {},
        "epoch_seconds": [],
        "best_epoch": 0,
        "is_update": kind == "update",
    }


def plot_model_comparison(metrics: Json) -> "Figure":
    from mtaw.evaluation.charts import model_comparison

    return model_comparison(metrics)


def plot_learning(histories: Json) -> "Figure":
    from mtaw.evaluation.charts import learning_curves

    return learning_curves(histories)


def write_report(
    metrics: Json, parameters: Json, rows: Json, products: Json, **charts: "Figure"
) -> str:
    from mtaw.evaluation.report import render_page

    settings = Parameters(**parameters).for_the_record(metrics["kind"])
    template = "evaluation/report.html.jinja"
    return render_page(
        template, settings, metrics=metrics, rows=rows, products=products, charts=charts
    )
