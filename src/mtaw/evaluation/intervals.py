"""Confidence intervals by session, since the examples of one session are not independent."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95


class Estimate(NamedTuple):
    """A mean over examples."""

    mean: float
    standard_error: float
    sessions: int

    @classmethod
    def of(cls, values: np.ndarray, sessions: np.ndarray) -> "Estimate":
        """The mean and its cluster-robust standard error, which is 1 with under two sessions."""
        mean, count = float(values.mean()) if len(values) else 0.0, len(np.unique(sessions))
        if count < 2:
            return cls(mean, 1.0, count)
        residuals = np.bincount(sessions, values - mean)
        error = np.sqrt(residuals @ residuals * count / (count - 1)) / len(values)
        return cls(mean, float(error), count)

    @classmethod
    def of_lead(cls, differences: np.ndarray, sessions: np.ndarray) -> "Estimate":
        """As `of`, but the error is at least 0.5 / sessions, since a few may agree by chance."""
        lead = cls.of(differences, sessions)
        return lead._replace(standard_error=max(lead.standard_error, 0.5 / max(1, lead.sessions)))

    def critical_value(self, level: float = LEVEL) -> float:
        return float(stdtrit(max(1, self.sessions - 1), (1 + level) / 2))


def score_interval(scores: np.ndarray, sessions: np.ndarray) -> dict[str, float]:
    """Wilson's interval in percent, for scores from 0 to 1, with the effective sample size.

    Unlike the normal approximation, it does not shrink to a point when every example is a hit.

    >>> round(score_interval(np.ones(24), np.arange(24) // 3)["low"])
    59
    """
    estimate = Estimate.of(scores, sessions)
    p, error, count = estimate
    size = p * (1 - p) / error**2 if error > 1e-9 and 0 < p < 1 else count
    t2 = estimate.critical_value() ** 2 / size
    centre, reach = p + t2 / 2, np.sqrt(t2 * p * (1 - p) + t2**2 / 4)
    return _in_percent(p, (centre - reach) / (1 + t2), (centre + reach) / (1 + t2))


def lead_interval(differences: np.ndarray, sessions: np.ndarray) -> dict[str, float]:
    """The interval, in percentage points, of two models' score differences on the same examples."""
    lead = Estimate.of_lead(differences, sessions)
    reach = lead.critical_value() * lead.standard_error
    return _in_percent(lead.mean, max(-1, lead.mean - reach), min(1, lead.mean + reach))


def _in_percent(value: float, low: float, high: float) -> dict[str, float]:
    return {"value": 100 * value, "low": 100 * float(low), "high": 100 * float(high)}
