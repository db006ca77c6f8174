"""Filters that account for every row they remove."""

import pandas as pd

from mtaw.data.engine import Table, first_row, materialize, query
from mtaw.errors import UserError


class Funnel:
    """A table of clicks that passes through named filters."""

    def __init__(self, clicks: Table) -> None:
        self.clicks = clicks
        self._left = len(clicks)
        self._steps: list[tuple[str, int, int]] = []

    def keep(self, clause: str, *, removes: str) -> None:
        """Keep the rows of `clicks` that a WHERE or QUALIFY clause selects."""
        self.clicks = materialize(query(f"FROM clicks {clause}", clicks=self.clicks))
        left = len(self.clicks)
        if not left:
            raise UserError(f"No clicks are left after removing {removes}.")
        if "split" in self.clicks.columns:
            self._require_both_periods(removes)
        self._steps.append((removes, self._left - left, left))
        self._left = left

    def _require_both_periods(self, removes: str) -> None:
        training, test = first_row(
            "SELECT bool_or(split = 'train'), bool_or(split = 'test') FROM clicks",
            clicks=self.clicks,
        )
        for period, has_clicks in [("training", training), ("test", test)]:
            if has_clicks is False:  # None: the clicks are not split yet
                raise UserError(f"No {period} clicks are left after removing {removes}.")

    def account(self) -> pd.DataFrame:
        return account_of(self._steps)


def account_of(steps: list[tuple[str, int, int]]) -> pd.DataFrame:
    """A row for each filter: what it removes, how many rows that was, and how many are left."""
    frame = pd.DataFrame(steps, columns=["filter", "removed", "left"])
    return frame.astype({"filter": "string", "removed": "int64", "left": "int64"})
