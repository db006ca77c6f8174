"""Filter sessions in a table with one row for each, so that the clicks are never copied."""

from mtaw.data.account import Account
from mtaw.data.config import SessionsConfig
from mtaw.data.engines import engine
from mtaw.data.preparation.sessions import is_published
from mtaw.data.table import Table
from mtaw.errors import UserError


class Selection:
    """Each session has its `split`, and the number of its `clicks` that are still kept."""

    def __init__(self, clicks: Table, config: SessionsConfig, *, quiet: bool = False) -> None:
        self.clicks = clicks
        self.account = Account(len(clicks), quiet=quiet)
        engine.current().make_room(self.account.left)
        self.is_split = "split" in clicks.columns
        by_last_row = config.recipe == "published" and config.by != "gap"
        self.sessions = Table(
            f"""SELECT session, min(row) AS row,
                       {"max_by(time, row)" if by_last_row else "max(time)"} AS date,
                       count(*) AS clicks,
                       {"min(split)" if self.is_split else "'train'"} AS split,
                       {"min(first_target)" if is_published(clicks) else "0"} AS first_target,
                       min(time) AS start, min(item_key) <> max(item_key) AS has_several_items
                FROM {clicks} GROUP BY session"""
        ).materialize()

    def keep(self, condition: str, *, removes: str) -> None:
        if self.account.remove(removes, self.sessions.where(f"NOT ({condition})"), weight="clicks"):
            self.sessions = self.sessions.where(condition)
            self._require_both_periods(removes)

    def mark(self, split: str, condition: str) -> None:
        self.sessions = self._with(split=f"if({condition}, '{split}', split)")
        self.is_split |= split == "test"

    def number(self) -> None:
        """Number the sessions by date from 0, with a separate test log after the training log."""
        number = "row_number() OVER (ORDER BY split = 'test', date, row) - 1"
        self.sessions = Table(
            f"SELECT *, CAST({number} AS INTEGER) AS number FROM {self.sessions}"
        ).materialize()

    def drop_rare_items(self, min_clicks: int) -> Table:
        """Remove from training the items that are rare outside the test set, and return them."""
        rare = Table(
            f"""SELECT item_key FROM {self._clicks_where("split <> 'test'", self.clicks)}
                GROUP BY item_key HAVING count(*) < {min_clicks}"""
        ).materialize()
        # Joining with the few rare items first keeps the later join with the sessions small.
        on_rare = Table(f"SELECT session, row FROM {self.clicks} SEMI JOIN {rare} USING (item_key)")
        self._drop_clicks(
            self._clicks_where("split = 'train'", on_rare.materialize()),
            removes=f"items with under {min_clicks} clicks (sessions.min_item_clicks)",
        )
        return rare

    def drop_unseen_items(self, items: Table, already_dropped: Table) -> None:
        (total,) = Table(
            f"SELECT sum(clicks) FROM {self.sessions} WHERE split = 'test'"
        ).first_row()
        unseen = Table(
            f"""SELECT * FROM {self._clicks_where("split = 'test'", self.clicks)}
                ANTI JOIN {items} USING (item_key) ANTI JOIN {already_dropped} USING (item_key)"""
        )
        count = self._drop_clicks(unseen, removes="test clicks on items that training lacks")
        self.account.note(
            f"{count:,} of the {total:,} test clicks ({count / total:.1%}) were on items unseen in "
            "training. They are left out; in a live shop each would be a miss."
        )

    def shorten(self, losses: Table, *, removes: str) -> int:
        """Shorten sessions. `losses` has a `session`, its clicks `lost`, and a `row` to cite."""
        losses = losses.materialize()
        count = self.account.remove(removes, losses, weight="lost")
        if count:
            joined = f"LEFT JOIN (SELECT session, lost FROM {losses}) USING (session)"
            shortened = self._with(joined, clicks="clicks - coalesce(lost, 0)")
            self.sessions = shortened.where("clicks > 0").materialize()
            self._require_both_periods(removes)
        return count

    def _drop_clicks(self, clicks: Table, *, removes: str) -> int:
        losses = f"SELECT session, count(*) AS lost, min(row) AS row FROM {clicks} GROUP BY session"
        return self.shorten(Table(losses), removes=removes)

    def _clicks_where(self, of_session: str, clicks: Table) -> Table:
        sessions = self.sessions.where(of_session)
        return Table(f"SELECT * FROM {clicks} SEMI JOIN {sessions} USING (session)")

    def _with(self, join: str = "", **changed: str) -> Table:
        columns = [f"{changed.get(name, name)} AS {name}" for name in self.sessions.columns]
        return Table(f"SELECT {', '.join(columns)} FROM {self.sessions} {join}")

    def _require_both_periods(self, removes: str) -> None:
        if self.is_split:
            splits = Table(f"SELECT DISTINCT split FROM {self.sessions}").rows()
            for split, period in [("train", "training"), ("test", "test")]:
                if (split,) not in splits:
                    raise UserError(f"No {period} clicks are left after removing {removes}.")
