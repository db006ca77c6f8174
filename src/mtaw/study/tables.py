"""The study's tables, as numbers. `results` is what `results.json` holds."""

from typing import Any

import numpy as np
import pandas as pd

from mtaw.data.examples import Examples
from mtaw.evaluation.breakdowns import length_bands
from mtaw.evaluation.metrics import PAPER_METRICS
from mtaw.study.cells import Result
from mtaw.study.paper import MODELS_IN_PAPER
from mtaw.study.plan import is_baseline
from mtaw.study.results import StoredPredictions, finished, grouped, over_seeds

Results = dict[str, Any]

OVER_THE_PAPERS = "improvement over the paper's baselines (%)"
OVER_ALL = "improvement over all baselines (%)"
NEW_ITEMS_ONLY = "kind of target, with new items only"
POPULARITY_BANDS = {"top 1%": 0.01, "next 9%": 0.1, "next 40%": 0.5, "rarest half": 1}


def data_statistics(results: Results) -> pd.DataFrame:
    """Table 1."""
    rows = [{"source": "ours"} | {k: v for k, v in results["data"].items() if k != "source"}]
    if results["published"]:
        rows.append({"source": "paper"} | results["published"]["data"])
    columns = ["source", "train_examples", "test_examples", "items", "average_length"]
    return pd.DataFrame(rows)[columns]


def accuracy(results: Results) -> pd.DataFrame:
    """Table 2."""
    published = results["published"].get("accuracy", {})
    in_paper = [f"{metric} paper" for metric in PAPER_METRICS]
    rows = {
        name: {"loss": cells[0]["loss"] if cells[0].get("epochs", True) else ""}
        | over_seeds(cells)
        | dict(zip(in_paper, published.get(name, [np.nan] * len(in_paper)), strict=True))
        for name, cells in grouped(results["comparison"], "model").items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    baselines = [name for name in rows if is_baseline(name, results["subject"])]
    if results["subject"] in rows:
        for label, compared, columns in [
            (OVER_THE_PAPERS, set(baselines) & set(MODELS_IN_PAPER), [*PAPER_METRICS, *in_paper]),
            (OVER_ALL, baselines, list(PAPER_METRICS)),
        ]:
            if compared:
                best = table.loc[list(compared), columns].max()
                rows[label] = dict(
                    100 * (table[columns].loc[results["subject"]] / best[best > 0] - 1)
                )
    return pd.DataFrame([{"model": name} | row for name, row in rows.items()])


def significance(results: Results, predictions: StoredPredictions) -> pd.DataFrame:
    """Test against every baseline: the best is picked afterwards, so Holm must count them all."""
    models = grouped(results["comparison"], "model")
    baselines = {
        name: cells for name, cells in models.items() if is_baseline(name, results["subject"])
    }
    return predictions.compare(models.get(results["subject"], []), baselines)


def efficiency(results: Results) -> pd.DataFrame:
    """Table 3."""
    published, rows = results["published"].get("efficiency", {}), []
    for name, cells in grouped(finished(results["comparison"]), "model").items():
        if seconds := [epoch["seconds"] for cell in cells for epoch in cell["epochs"]]:
            paper_seconds, millions = published.get(name, (np.nan, np.nan))
            epochs = np.mean([cell["best_epoch"] for cell in cells])
            devices = "; ".join(dict.fromkeys(cell["device"] for cell in cells))
            ours = np.median(seconds), cells[0]["parameters"], epochs, devices
            rows.append((name, *ours, paper_seconds, np.round(millions * 1e6)))
    columns = ["model", "epoch_seconds", "parameters", "epochs", "device"]
    return pd.DataFrame(rows, columns=[*columns, "epoch_seconds paper", "parameters paper"])


def gamma_sweep(results: Results, predictions: StoredPredictions) -> pd.DataFrame:
    """Figure 2."""
    return _variants("gamma", grouped(results["gamma"], "gamma"), predictions)


def ablation(results: Results, predictions: StoredPredictions) -> pd.DataFrame:
    whole = grouped(results["comparison"], "model").get(results["subject"], [])
    variants = {"whole": whole, "without interest enhancing": results["ablation"]}
    return _variants("variant", variants if results["ablation"] else {}, predictions)


def _variants(
    key: str, variants: dict[Any, list[Result]], predictions: StoredPredictions
) -> pd.DataFrame:
    """A row for each variant, with the adjusted p-value of its difference from the first."""
    if not variants:
        return pd.DataFrame(columns=[key, *over_seeds([])])
    (_, reference), *others = variants.items()
    tests = predictions.compare(reference, dict(others)).set_index(["against", "metric"])
    p = tests["adjusted_p"].to_dict()
    return pd.DataFrame(
        {key: name}
        | over_seeds(cells)
        | {f"{metric} adjusted_p": p.get((name, metric), np.nan) for metric in PAPER_METRICS}
        for name, cells in variants.items()
    )


def breakdown(
    results: Results, predictions: StoredPredictions, before_test: Examples
) -> pd.DataFrame:
    """Each model's metrics for each kind of test example."""
    kinds = _kinds_of_example(predictions.test, before_test, results["data"]["items"])
    rows = []
    for name, cells in grouped(finished(results["comparison"]), "model").items():
        scores = predictions.scores(cells)
        for by, kind in kinds.items():
            for group, part in scores.groupby(kind, observed=True):
                rows.append((by, group, len(part), name, *part.mean()))
        if new := [c["test_by_target"]["new"] for c in cells if "new" in c["test_by_target"]]:
            means = pd.DataFrame(new)[list(PAPER_METRICS)].mean()
            rows.append((NEW_ITEMS_ONLY, "new", new[0]["examples"], name, *means))
    return pd.DataFrame(rows, columns=["by", "group", "examples", "model", *PAPER_METRICS])


def _kinds_of_example(test: Examples, before_test: Examples, items: int) -> dict[str, Any]:
    clicks = np.bincount(before_test.clicks, minlength=items)
    share_ahead = np.argsort(-clicks, kind="stable").argsort() / items
    share_ahead = np.append(share_ahead, share_ahead.max())  # for the unknown items
    is_repeat = test.target_is_repeat()
    return {
        "prefix length": length_bands(test.lengths),
        "target's popularity": pd.cut(
            share_ahead.take(test.targets, mode="clip"),
            [0, *POPULARITY_BANDS.values()],
            labels=list(POPULARITY_BANDS),
            right=False,
        ),
        "kind of target": pd.Categorical.from_codes(~is_repeat * 1, ["repeated", "new"]),
    }
