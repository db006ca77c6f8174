"""How popular each item is at the end of a log: the list for a session with no known item."""

import numpy as np

SPANS = (0.25, 0.05, 0.01, 0.002)  # decay constants to try, as shares of the log's length
HELD_OUT_SHARE, LIST_LENGTH = 0.05, 20
STANDARD_ERRORS = 3  # decay must win by this many, so that a steady shop keeps plain counts


def trending_clicks(clicks: np.ndarray, item_count: int) -> np.ndarray:
    """Each item's click count, with exponential decay if that predicts the latest clicks better.

    >>> trending_clicks(np.array([0, 1, 0] * 99), 2).tolist()
    [198.0, 99.0]
    >>> int(trending_clicks(np.r_[np.arange(19_000) % 30, [30] * 1100], 31).argmax())
    30
    """
    earlier, latest = np.split(clicks, [int((1 - HELD_OUT_SHARE) * len(clicks))])
    later_clicks = np.bincount(latest, minlength=item_count)

    def hits(span: float) -> int:
        listed = np.argsort(-_faded(earlier, item_count, span), kind="stable")[:LIST_LENGTH]
        return later_clicks[listed].sum()

    by_span = {span: hits(span) for span in SPANS}
    best, plain = max(by_span, key=by_span.__getitem__), hits(np.inf)
    fades = by_span[best] - plain > STANDARD_ERRORS * np.sqrt(by_span[best] + plain)
    return _faded(clicks, item_count, best if fades else np.inf)


def _faded(clicks: np.ndarray, item_count: int, span: float) -> np.ndarray:
    ages = np.linspace(1, 0, len(clicks), dtype=np.float32)
    return np.bincount(clicks, np.exp(-ages / span), item_count)
