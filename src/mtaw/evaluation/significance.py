"""Whether one model beats another by more than the choice of test sessions could explain."""

import numpy as np
from scipy import stats


def paired_test(first: np.ndarray, second: np.ndarray, sessions: np.ndarray) -> float:
    """The two-sided p of a t-test on two models' scores for the same examples.

    A session's examples are not independent, so each session counts once, with its summed
    difference. Those sums have a mean of 0 just when the metric is the same for both models.
    """
    differences = np.bincount(sessions, weights=first - second)
    if len(differences) < 2 or np.abs(differences).max() < 1e-9:
        return 1.0
    standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
    t = abs(differences.mean()) / max(standard_error, 1e-300)
    return float(2 * stats.t.sf(t, len(differences) - 1))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values, which control the family-wise error rate.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(1, adjusted)[order.argsort()]
