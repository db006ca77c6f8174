"""Results for each kind of test example."""

from typing import Any

import numpy as np
import pandas as pd

from mtaw.data.units import DAY, format_date
from mtaw.evaluation.held_out import HeldOut

LENGTH_BANDS = {"1": 1, "2 to 3": 3, "4 to 5": 5, "6 to 10": 10, "over 10": np.inf}
MAX_DAYS = 21  # a longer test period is shown by week
MAX_EVENT_TYPES = 12
FIRST_MONDAY = 4  # 5 January 1970, in days since the epoch


def length_bands(lengths: np.ndarray) -> pd.Categorical:
    return pd.cut(lengths, [0, *LENGTH_BANDS.values()], labels=list(LENGTH_BANDS))


def breakdowns(
    test: HeldOut, scores: dict[str, dict[str, np.ndarray]]
) -> dict[str, list[dict[str, Any]]]:
    """`scores` has each model's metrics for each example."""
    kinds: dict[str, pd.Categorical] = {}
    if test.times is not None:
        kinds |= _periods(test.times)
    if test.event_types is not None and (test.event_types != "").any():
        kinds["event type"] = _event_types(test.event_types)
    kinds["prefix length"] = length_bands(test.examples.lengths)
    return {by: _by_group(groups, scores) for by, groups in kinds.items()}


def _by_group(
    groups: pd.Categorical, scores: dict[str, dict[str, np.ndarray]]
) -> list[dict[str, Any]]:
    rows = []
    for code in np.unique(groups.codes):
        chosen = groups.codes == code
        models = {
            model: {name: 100 * float(values[chosen].mean()) for name, values in metrics.items()}
            for model, metrics in scores.items()
        }
        rows.append({"group": groups.categories[code], "examples": int(chosen.sum())} | models)
    return rows


def _periods(times: np.ndarray) -> dict[str, pd.Categorical]:
    """Group the times by day or, in a long period, by week. A week is labelled by its Monday."""
    days = times // DAY
    by_week = np.ptp(days) >= MAX_DAYS
    starts = pd.Categorical(days - (days - FIRST_MONDAY) % 7 * by_week)
    named = starts.rename_categories(lambda day: format_date(int(day) * DAY))
    return {"week" if by_week else "day": named}


def _event_types(types: np.ndarray) -> pd.Categorical:
    names = pd.Series(types).str.lower().replace("", "(none)")
    frequent = names.value_counts().index[:MAX_EVENT_TYPES]
    order = dict.fromkeys([*frequent, "(others)"])
    return pd.Categorical(names.where(names.isin(frequent), "(others)"), list(order))
