"""The nodes that report on the study. They import pandas, SciPy and plotly lazily, for speed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtaw.data.examples import Examples
from mtaw.data.table import Table
from mtaw.evaluation.held_out import HeldOut
from mtaw.evaluation.predictions import predictions_table
from mtaw.project.parameters import Parameters
from mtaw.study.config import ExperimentsConfig
from mtaw.study.plan import is_baseline

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure

Cells = list[dict[str, Any]]
Results = dict[str, Any]

TABLES = (
    "table_1_data",
    "table_2_accuracy",
    "table_2_significance",
    "table_3_efficiency",
    "figure_2_gamma",
    "ablation",
    "breakdown",
)
CHARTS = ("accuracy", "gamma", "breakdown")


def gather_cells(
    data: dict[str, Any],
    study: ExperimentsConfig,
    train: Table,
    validation: Table,
    test: Table,
    gamma: Cells,
    ablation: Cells,
    *models: Cells,
) -> Results:
    from mtaw.study.paper import published_for

    sessions, _ = Examples.from_tables(train, validation, test).session_clicks()
    cells = [cell for of_model in models for cell in of_model]
    return {
        "data": data | {"average_length": len(sessions) / (int(sessions[-1]) + 1)},
        "subject": study.subject,
        "published": published_for(data),
        "comparison": sorted(cells, key=lambda cell: not is_baseline(cell["model"], study.subject)),
        "gamma": gamma,
        "ablation": ablation,
    }


def list_predictions(results: Results, store: Path, *test_data: Any) -> Table:
    """The predictions of each model's first seed."""
    from mtaw.study.cells import ranked_items
    from mtaw.study.results import finished, grouped

    models = grouped(finished(results["comparison"]), "model")
    ranked = {name: ranked_items(store, cells[0]) for name, cells in models.items()}
    test = HeldOut.from_tables(*test_data)
    return predictions_table(ranked, test.examples, test.item_ids)


def measure(results: Results) -> dict[str, Any]:
    from mtaw.study.results import finished, grouped

    models = grouped(finished(results["comparison"]), "model")
    trained = [cell for cell in finished(results["comparison"]) if cell["epochs"]]
    first = sorted(trained, key=lambda cell: cell["model"] != results["subject"])[:1]
    cells = [cell for part in ("comparison", "gamma", "ablation") for cell in results[part]]
    failures = (
        f"{cell['model']} (seed {cell['seed']}, γ={cell['gamma']:g}) failed: {cell['error']}"
        for cell in cells
        if "error" in cell
    )
    return {
        "data": results["data"],
        "test": {name: cells[0]["test"] for name, cells in models.items()},
        "epoch_seconds": [epoch["seconds"] for cell in first for epoch in cell["epochs"]],
        "failures": list(dict.fromkeys(failures)),
    }


def tabulate(
    results: Results, store: Path, train: Table, validation: Table, *test_data: Any
) -> list["DataFrame"]:
    from mtaw.study import tables
    from mtaw.study.results import StoredPredictions

    predictions = StoredPredictions(HeldOut.from_tables(*test_data).examples, store)
    before_test = Examples.to_learn(results["data"]["items"], train, validation)
    return [
        tables.data_statistics(results),
        tables.accuracy(results),
        tables.significance(results, predictions),
        tables.efficiency(results),
        tables.gamma_sweep(results, predictions),
        tables.ablation(results, predictions),
        tables.breakdown(results, predictions, before_test),
    ]


def plot(
    results: Results, accuracy: "DataFrame", gamma: "DataFrame", breakdown: "DataFrame"
) -> list["Figure"]:
    from mtaw.study import charts

    return [
        charts.accuracy(accuracy),
        charts.gamma_sweep(gamma),
        charts.breakdown(breakdown, results["subject"]),
    ]


def write_report(
    results: Results,
    metrics: dict[str, Any],
    parameters: dict[str, Any],
    _predictions: Table,  # so that the report is written last
    *parts: Any,
) -> list[str]:
    """Return each table's LaTeX and then the HTML page. `parts` is the tables, then the charts."""
    from mtaw.evaluation.report import render_page

    tables, charts = _shown(results["subject"], *parts[: len(TABLES)]), parts[len(TABLES) :]
    page = render_page(
        "study/report.html.jinja",
        Parameters(**parameters).for_the_record("experiments"),
        results=results,
        failures=metrics["failures"],
        tables=tables,
        charts=dict(zip(CHARTS, charts, strict=True)),
    )
    *single, breakdowns = tables.values()
    return [*(shown.latex() for shown in single), "\n".join(b.latex() for b in breakdowns), page]


def _shown(subject: str, *tables: "DataFrame") -> dict[str, Any]:
    from mtaw.study import typesetting

    data, accuracy, tests, efficiency, gamma, ablation, breakdown = tables
    shown = (
        typesetting.data_statistics(data),
        typesetting.accuracy(accuracy, tests, subject),
        typesetting.significance(tests, subject),
        typesetting.efficiency(efficiency),
        typesetting.gamma_sweep(gamma),
        typesetting.ablation(ablation, subject),
        typesetting.breakdown(breakdown),
    )
    return dict(zip(TABLES, shown, strict=True))
