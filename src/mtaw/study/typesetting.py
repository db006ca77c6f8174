"""The study's tables as readers see them, in the report and in LaTeX alike."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from mtaw.evaluation.metrics import PAPER_METRICS
from mtaw.study.paper import MODELS_IN_PAPER
from mtaw.study.tables import OVER_ALL, OVER_THE_PAPERS

LEVEL = 0.01  # the paper's significance level
LATEX_SYMBOLS = str.maketrans(
    {"†": r"$^\dagger$", "‡": r"$^\ddagger$", "±": r"$\pm$", "γ": r"$\gamma$", "<": "$<$"}
)
MARKS = "± is the standard deviation over seeds. ‡ marks a cell that stopped at its cap."


@dataclass(frozen=True)
class Shown:
    title: str
    note: str
    rows: list[dict[str, str]]
    bold: set[tuple[int, str]] = field(default_factory=set)  # row and column

    def latex(self) -> str:
        """A `table` that needs the booktabs package."""
        if not self.rows:
            return "% This part of the study was not run.\n"
        text = pd.DataFrame(self.rows)
        style = text.style.hide(axis="index").format(escape="latex")
        style = style.format_index(escape="latex", axis="columns")
        for row, column in self.bold:
            style = style.map(lambda _: "bfseries:;", subset=(row, column))
        caption = f"{self.title}. {self.note}".strip().replace("%", r"\%").replace("_", r"\_")
        columns = "l" + "r" * (text.shape[1] - 1)
        latex = style.to_latex(
            column_format=columns, hrules=True, caption=caption, position_float="centering"
        )
        return latex.translate(LATEX_SYMBOLS)


def data_statistics(table: pd.DataFrame) -> Shown:
    rows = [
        {
            "Source": row["source"],
            "Training examples": f"{row['train_examples']:,}",
            "Test examples": f"{row['test_examples']:,}",
            "Items": f"{row['items']:,}",
            "Average length": f"{row['average_length']:.2f}",
        }
        for row in _records(table)
    ]
    note = "Training includes validation. The average is of the clicks in a session."
    return Shown("The data", note, rows)


def accuracy(table: pd.DataFrame, tests: pd.DataFrame, subject: str) -> Shown:
    beats = (tests["lead"] > 0) & (tests["adjusted_p"] < LEVEL)
    beats_all = beats.groupby(tests["metric"]).all()
    rows = []
    for row in _records(table):
        shown = {"Model": _label(row, row["model"]), "Loss": _if_known("{}", row["loss"])}
        for metric in PAPER_METRICS:
            mark = "†" if row["model"] == subject and beats_all.get(metric) else ""
            shown[metric] = _spread(row, metric) + mark
            if pd.notna(paper := row[f"{metric} paper"]):
                shown[metric] += f" ({paper:.2f})"
        rows.append(shown)
    models = table[~table["model"].isin([OVER_THE_PAPERS, OVER_ALL])]
    note = (
        "The paper's figures, where it has them, are in brackets. "
        f"† marks a lead over every baseline with an adjusted p < {LEVEL}. {MARKS}"
    )
    return Shown("Accuracy on the test set (%)", note, rows, _best(models))


def significance(tests: pd.DataFrame, subject: str) -> Shown:
    rows = []
    for metric, part in tests.groupby("metric", sort=False):
        baseline_groups = {"all": part, "the paper's": part[part["against"].isin(MODELS_IN_PAPER)]}
        for among, candidates in baseline_groups.items():
            rows += [
                {
                    "Metric": str(metric),
                    "Best among": among,
                    "Baseline": best["against"],
                    "Lead": f"{best['lead']:+.2f}",
                    "Adjusted p": _p(best["adjusted_p"]),
                }
                for best in _records(candidates.sort_values("lead").head(1))
            ]
    note = (
        "Two-sided paired t-tests over test sessions, with Holm's correction for all "
        f"{len(tests)} comparisons of a baseline and a metric."
    )
    return Shown(f"{subject} against the best baseline", note, rows)


def efficiency(table: pd.DataFrame) -> Shown:
    rows = [
        {
            "Model": row["model"],
            "Seconds an epoch": f"{row['epoch_seconds']:.1f}"
            + _if_known(" ({:,.0f})", row["epoch_seconds paper"]),
            "Parameters": f"{row['parameters']:,}"
            + _if_known(" ({:.2f}M)", row["parameters paper"] / 1e6),
            "Epochs chosen": f"{row['epochs']:.3g}",
            "Device": row["device"],
        }
        for row in _records(table)
    ]
    note = (
        "The median training pass while the epochs were being chosen. "
        "Figures in brackets are the paper's, from its own hardware."
    )
    return Shown("Time and size", note, rows)


def gamma_sweep(table: pd.DataFrame) -> Shown:
    labels = [f"{gamma:g}" if gamma else "0 (cross-entropy)" for gamma in table["gamma"]]
    note = f"{gamma_verdict(table)} {MARKS}".strip()
    return Shown("The AW loss against cross-entropy (%)", note, _variants("γ", labels, table))


def gamma_verdict(table: pd.DataFrame) -> str:
    table = table.dropna(subset="P@20")
    if len(table) < 2 or table["gamma"].iloc[0] != 0:
        return ""
    sentences = []
    for metric in ("P@20", "MRR@20"):
        best = table.loc[table[metric].iloc[1:].idxmax()]
        lead, p = best[metric] - table[metric].iloc[0], best[f"{metric} adjusted_p"]
        sentences.append(
            f"In {metric}, the best γ is {best['gamma']:g}, at {lead:+.2f} from cross-entropy, "
            f"which is {'' if p < LEVEL else 'not '}significant at {LEVEL} (adjusted p {_p(p)})."
        )
    return " ".join(sentences)


def ablation(table: pd.DataFrame, subject: str) -> Shown:
    rows = _variants(subject, list(table["variant"]), table)
    return Shown("Without the interest enhancing layer (%)", MARKS, rows)


def breakdown(table: pd.DataFrame) -> list[Shown]:
    shown = []
    for by, part in table.groupby("by", sort=False):
        rows = [{"Model": "examples"} | {r["group"]: f"{r['examples']:,}" for r in _records(part)}]
        rows += [
            {"Model": str(name)}
            | {r["group"]: f"{r['P@20']:.2f} / {r['MRR@20']:.2f}" for r in _records(of_model)}
            for name, of_model in part.groupby("model", sort=False)
        ]
        shown.append(Shown(f"P@20 / MRR@20 by {by} (%)", "", rows))
    return shown


def _variants(heading: str, labels: list[str], table: pd.DataFrame) -> list[dict[str, str]]:
    return [
        {heading: _label(row, label)}
        | {metric: _spread(row, metric) for metric in PAPER_METRICS}
        | {f"Adjusted p, {m}": _p(row[f"{m} adjusted_p"]) for m in ("P@20", "MRR@20")}
        for label, row in zip(labels, _records(table), strict=True)
    ]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.to_dict("records")


def _label(row: dict[str, Any], name: str) -> str:
    if row["failed"] is True:
        name += " (some seeds failed)" if row["seeds"] else " (failed)"
    return name + " ‡" * (row["capped"] is True)


def _spread(row: dict[str, Any], metric: str) -> str:
    return _if_known("{:.2f}", row[metric]) + _if_known(" ± {:.2f}", row[f"{metric} sd"])


def _best(table: pd.DataFrame) -> set[tuple[int, str]]:
    return {(row, m) for m in PAPER_METRICS for row in table.index[table[m] == table[m].max()]}


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else _if_known("{:.3f}", value)


def _if_known(form: str, value: Any) -> str:
    return "" if pd.isna(value) else form.format(value)
