"""Continue a model on a newer log, if the log and the new model pass the gate."""

from kedro.pipeline import Node, Pipeline

from mtaw.data.account import explain
from mtaw.pipelines.evaluation.nodes import plot_learning
from mtaw.pipelines.evaluation.pipeline import RESULTS, SAVED_MODELS_TEST, report_nodes
from mtaw.pipelines.stage import stage
from mtaw.pipelines.update import data_nodes, model_nodes
from mtaw.pipelines.update import report_nodes as reporting


def create_pipeline() -> Pipeline:
    return stage("update", [*_data_nodes(), *_model_nodes(), *_report_nodes()])


def _data_nodes() -> list[Node]:
    merged = ["merged_events", "sessions", "items"]
    settings = ["merge", "params:sessions", "params:prefixes", "params:update"]
    return [
        Node(
            data_nodes.merge_with_history,
            ["events", "params:sessions", "params:update"],
            ["merged_events", "merge", "removed_in_extraction"],
            name="merge_with_history",
        ),
        Node(
            explain,
            ["events", "removed_in_reading", "removed_in_extraction"],
            "row_account",
            name="account_for_new_rows",
        ),
        Node(
            data_nodes.group_merged_events,
            ["merged_events", "merge", "params:sessions"],
            ["sessions", "items"],
            name="extract_merged_sessions",
        ),
        Node(
            data_nodes.select_new_moves,
            [*merged, *settings],
            ["saved_vocabulary", "test_examples", "test_context"],
            name="select_new_moves",
        ),
        Node(
            data_nodes.prepare_merged_log,
            [*merged, "saved_vocabulary", *settings],
            ["split", "vocabulary", "train_examples"],
            name="prepare_merged_log",
        ),
    ]


def _model_nodes() -> list[Node]:
    data = ["train_examples", "split", "vocabulary", "catalogue"]
    settings = ["params:update", "params:training"]
    return [
        Node(
            model_nodes.score_model_in_use,
            [*SAVED_MODELS_TEST, *settings],
            RESULTS,
            name="score_model_in_use",
        ),
        Node(
            model_nodes.check_new_data,
            ["test_results", "data_summary", "merge", "params:update"],
            "data_checks",
            name="check_new_data",
        ),
        Node(
            model_nodes.check_trial_update,
            [*data, "data_checks", "selection_checkpoints", *settings],
            "trial_checks",
            name="check_trial_update",
        ),
        Node(
            model_nodes.continue_model,
            [*data, "trial_checks", "final_checkpoints", *settings, *SAVED_MODELS_TEST],
            ["models", "model", "training_histories", "delivery"],
            name="continue_training",
        ),
    ]


def _report_nodes() -> list[Node]:
    model = ["model", "vocabulary", "train_examples", "catalogue", "catalogue_account"]
    log = ["merged_events", "split", "removed_in_reading", "merge"]
    return [
        Node(
            reporting.describe_update,
            ["click_source", "merge", "test_examples", "train_examples", "vocabulary", "split"],
            "data_summary",
            name="describe_update",
        ),
        Node(
            reporting.measure,
            [
                *RESULTS[1:],
                "data_summary",
                "merge",
                "training_histories",
                "delivery",
                "params:update",
            ],
            "metrics",
            name="measure_update",
        ),
        Node(plot_learning, "training_histories", "learning_curves", name="plot_learning"),
        Node(reporting.plot_nights, "metrics", "running_figure", name="plot_nights"),
        *report_nodes("write_update_report", nights="running_figure"),
        Node(
            reporting.pack_model_folder,
            [*model, *log, "metrics", "parameters", "report"],
            "recommender",
            name="pack_updated_folder",
        ),
    ]
