"""A saved model meets another log, beside the baselines. Nothing is trained."""

from kedro.pipeline import Node, Pipeline

from mtaw.data.account import explain
from mtaw.pipelines.evaluate import nodes
from mtaw.pipelines.evaluation.pipeline import RESULTS, SAVED_MODELS_TEST, report_nodes
from mtaw.pipelines.sessions.pipeline import extraction_node
from mtaw.pipelines.stage import stage


def create_pipeline() -> Pipeline:
    removed = ["removed_in_reading", "removed_in_extraction", "removed_in_filtering"]
    settings = ["params:sessions", "params:prefixes", "params:evaluate"]
    own = [
        Node(
            nodes.select_examples,
            ["sessions", "items", *settings],
            ["split", "saved_vocabulary", "test_examples", "removed_in_filtering"],
            name="select_examples",
        ),
        Node(
            nodes.gather_context,
            ["events", "sessions", "split"],
            "test_context",
            name="gather_context",
        ),
        Node(explain, ["events", *removed], "row_account", name="account_for_evaluated_rows"),
        Node(
            nodes.rank_with_saved_model,
            [*SAVED_MODELS_TEST, "params:evaluate", "params:training"],
            RESULTS,
            name="rank_with_saved_model",
        ),
        Node(
            nodes.measure,
            [*RESULTS[1:], "click_source", "events", "split", "test_examples", "params:evaluate"],
            "metrics",
            name="measure_saved_model",
        ),
        *report_nodes("write_evaluation_report"),
    ]
    return stage("sessions", [extraction_node()]) + stage("evaluate", own)
