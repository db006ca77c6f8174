"""Section 3 of the paper: a node for each model and each experiment, then the tables."""

from functools import partial, update_wrapper

from kedro.pipeline import Node, Pipeline

from mtaw.models.registry import MODELS
from mtaw.pipelines.evaluation.pipeline import TEST_DATA, data_summary_node
from mtaw.pipelines.experiments import report_nodes as nodes
from mtaw.pipelines.experiments.cell_nodes import run_cells
from mtaw.pipelines.stage import stage
from mtaw.pipelines.training.pipeline import SELECTION_DATA
from mtaw.study import plan

EXAMPLES = ["train_examples", "validation_examples", "test_examples"]


def create_pipeline() -> Pipeline:
    summary = stage("evaluation", [data_summary_node()])
    return summary + stage("experiments", [*_cell_nodes(), *_report_nodes()])


def _cell_nodes() -> list[Node]:
    plans = {"gamma": plan.gamma_sweep, "ablation": plan.ablation}
    plans |= {name: partial(plan.comparison, name) for name in MODELS}
    plans["own_models"] = plan.of_own_models
    inputs = [*SELECTION_DATA, *TEST_DATA[:2], "cell_store", "params:recipes", "params:experiments"]
    return [
        Node(
            update_wrapper(partial(run_cells, planned), run_cells),
            inputs,
            f"{name}_cells",
            name=f"study_{name}",
        )
        for name, planned in plans.items()
    ]


def _report_nodes() -> list[Node]:
    cells = [f"{name}_cells" for name in ("gamma", "ablation", *MODELS, "own_models")]
    tables = [f"{name}_csv" for name in nodes.TABLES]
    charts = [f"{name}_chart" for name in nodes.CHARTS]
    return [
        Node(
            nodes.gather_cells,
            ["data_summary", "params:experiments", *EXAMPLES, *cells],
            "study_results",
            name="gather_cells",
        ),
        Node(
            nodes.list_predictions,
            ["study_results", "cell_store", *TEST_DATA],
            "study_predictions",
            name="list_predictions",
        ),
        Node(nodes.measure, "study_results", "study_metrics", name="measure_study"),
        Node(
            nodes.tabulate,
            ["study_results", "cell_store", *EXAMPLES[:2], *TEST_DATA],
            tables,
            name="tabulate",
        ),
        Node(
            nodes.plot,
            ["study_results", "table_2_accuracy_csv", "figure_2_gamma_csv", "breakdown_csv"],
            charts,
            name="plot_study",
        ),
        Node(
            nodes.write_report,
            ["study_results", "study_metrics", "parameters", "study_predictions", *tables, *charts],
            [*(f"{name}_latex" for name in nodes.TABLES), "study_report"],
            name="write_study_report",
        ),
    ]
