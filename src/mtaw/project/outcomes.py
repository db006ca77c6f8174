"""What each kind of run prints when it ends, and what it sends to MLflow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kedro.io import DataCatalog

from mtaw.project.versions import FINAL_DATASETS


class Outcome(NamedTuple):
    summary: str
    metrics: dict[str, dict[str, float]]
    file: Path
    failures: Sequence[str] = ()
    changes_nothing: bool = False


def outcome_of(kind: str, catalog: DataCatalog, paths: dict[str, Path]) -> Outcome:
    """Summarise a run. pandas and plotly load lazily, so that parameter errors appear quickly."""
    final = paths[FINAL_DATASETS[kind]]
    if kind == "recommend":
        return Outcome(_batch_summary(catalog.load(FINAL_DATASETS[kind]), paths), {}, final)
    if kind == "tuning":
        from mtaw.study import tuning

        trials = catalog.load("tuning_trials")
        summary = f"{tuning.console_summary(trials)}\n\nTo use the best, add: --params-file {final}"
        return Outcome(summary, {"validation": tuning.best_trial(trials)["validation"]}, final)
    from mtaw.evaluation.report import console_summary, console_table

    if kind == "experiments":
        metrics = catalog.load("study_metrics")
        summary = f"{console_table(metrics, 'Test results of the first seed')}\nReport: {final}"
        return Outcome(summary, metrics["test"], final, metrics["failures"])
    metrics = catalog.load("metrics")
    if kind == "update" and not metrics["data"]["new_events"]:
        summary = "\nThe log has nothing new for the model, so nothing was changed."
        return Outcome(summary, {}, final, changes_nothing=True)
    summary = console_summary(metrics, paths["report"])
    if kind != "evaluate":
        summary += f"\nIn use as: {paths['latest']}\nModel folder: {final}"
    return Outcome(summary, metrics["test"], paths["report"])


def _batch_summary(summary: dict[str, Any], paths: dict[str, Path]) -> str:
    lines = [
        f"\n{summary['model']} made lists for {summary['sessions']:,} sessions. "
        f"{summary['with_unknown_items']:,} had unknown items, which were skipped; "
        f"{summary['given_popular_items']:,} had no known item, and got popular ones."
    ]
    if unknown := summary["unknown_in_lists"]:
        lines.append(f"Unknown ids to allow or block: {len(unknown):,}, such as {unknown[:3]}.")
    return "\n".join([*lines, f"Recommendations: {paths['recommendations']}"])
