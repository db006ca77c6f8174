"""What each kind of run prints when it ends, and what it sends to MLflow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mtaw.project.kinds import KINDS
from mtaw.project.outputs import RunOutput


class Outcome(NamedTuple):
    summary: str
    metrics: dict[str, dict[str, float]]
    files: list[Path]
    failures: Sequence[str] = ()
    changes_nothing: bool = False


def outcome_of(kind: str, outputs: dict[str, RunOutput], use: str) -> Outcome:
    """`use` says whether a delivered model is now in use. pandas and plotly are imported lazily."""
    result = outputs[KINDS[kind].result]
    shown = outputs.get("report", result)
    files = [Path(shown.location)] if Path(shown.location).is_file() else []
    if kind == "recommend":
        summary = _batch_summary(outputs["recommendations_summary"].load())
        return Outcome(f"{summary}\nRecommendations: {result.location}", {}, [])
    if kind == "tuning":
        from mtaw.study import tuning

        trials = outputs["tuning_trials"].load()
        summary = tuning.console_summary(trials)
        summary += f"\n\nTo use the best, add: --params-file {result.location}"
        return Outcome(summary, {"validation": tuning.best_trial(trials)["validation"]}, files)
    from mtaw.evaluation.report import console_summary, console_table

    if kind == "experiments":
        metrics = outputs["study_metrics"].load()
        table = console_table(metrics, "Test results of the first seed")
        summary = f"{table}\nReport: {result.location}"
        return Outcome(summary, metrics["test"], files, metrics["failures"])
    metrics = outputs["metrics"].load()
    if kind == "update" and not metrics["data"]["new_events"]:
        summary = "\nThe log has nothing new for the model, so nothing was changed."
        return Outcome(summary, {}, [], changes_nothing=True)
    summary = console_summary(metrics, shown.location)
    if KINDS[kind].delivers:
        folder = result.location if Path(result.location).is_dir() else result.path
        summary += f"\n{use}\nModel folder: {folder}"
    return Outcome(summary, metrics["test"], files)


def _batch_summary(summary: dict[str, Any]) -> str:
    lines = [
        f"\n{summary['model']} made lists for {summary['sessions']:,} sessions. "
        f"{summary['with_unknown_items']:,} had unknown items; "
        f"{summary['given_popular_items']:,} had no known item, and mostly got popular ones."
    ]
    if unknown := summary["unknown_in_lists"]:
        lines.append(f"Unknown ids to allow or block: {len(unknown):,}, such as {unknown[:3]}.")
    return "\n".join(lines)
