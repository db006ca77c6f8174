"""Filter sessions as S²-DHCN does, and split them by time into train, validation and test.

The clicks are never copied: the filters work on a table with a row for each session. The result,
the split, has a row for each session that is kept:

    session       as in the session table
    number        from 0 for the oldest session
    date          the time by which it is split and sorted
    split         'train', 'validation' or 'test'
    clicks        how many of its clicks on the vocabulary's items count, from the first
    first_target  the position of its first target, if a published split gives one
"""

from typing import NamedTuple

from mtaw.data import engine
from mtaw.data.account import Account
from mtaw.data.config import SessionsConfig
from mtaw.data.periods import find_cut, keep_latest_examples, mark_validation
from mtaw.data.sessions import is_published
from mtaw.data.table import Table
from mtaw.data.units import format_date
from mtaw.data.vocabulary import (
    build_vocabulary,
    grown_vocabulary,
    indexed,
    training_items,
    with_test_items,
)
from mtaw.errors import UserError


class Known(NamedTuple):
    """What a model that is to be updated already has."""

    item_ids: list[str]  # never too rare or unseen, and they keep their indices
    until: int  # the date of its latest session


def filter_and_split(
    clicks: Table, items: Table, config: SessionsConfig, known: Known | None = None
) -> tuple[Table, Table, Account]:
    """The split, the vocabulary, and what each filter removed."""
    selection = _Selection(clicks, config)
    indices = indexed(known.item_ids) if known else None
    if is_published(clicks):
        selection.number()
        catalogue = with_test_items(training_items(clicks, selection.sessions), items)
    else:
        spared = Table(f"SELECT item_key FROM {items} SEMI JOIN {indices} USING (item)")
        catalogue = _filter(selection, config, spared if known else None)
    vocabulary = build_vocabulary(catalogue, clicks, items)
    if known and indices is not None:
        selection.require_newer_than(known.until)
        vocabulary = grown_vocabulary(indices, vocabulary, items)
    return (
        mark_validation(selection.sessions, config.validation_share),
        vocabulary,
        selection.account,
    )


def _filter(selection: "_Selection", config: SessionsConfig, spared: Table | None) -> Table:
    """Apply every filter, and return the items that training has. `spared` items all stay."""
    long_enough = f"clicks >= {config.min_clicks}"
    too_short = f"with under {config.min_clicks} clicks (sessions.min_clicks)"
    if config.bot_clicks:
        reason = f"bots: sessions with over {config.bot_clicks:,} clicks (sessions.bot_clicks)"
        selection.keep(f"clicks <= {config.bot_clicks}", removes=reason)
    selection.keep(long_enough, removes=f"sessions {too_short}")
    if config.recipe == "leak_free":  # the published recipe counts items over the test period too
        selection.mark_test_period(find_cut(selection.sessions, config))
    rare = selection.drop_rare_items(config.min_item_clicks, spared)
    selection.keep(long_enough, removes=f"sessions left {too_short}")
    if config.max_clicks:
        reason = f"sessions with over {config.max_clicks} clicks (sessions.max_clicks)"
        selection.keep(f"clicks <= {config.max_clicks}", removes=reason)
    if config.recipe == "published":
        cut = find_cut(selection.sessions, config)
        selection.mark_test_period(cut)
        reason = "sessions dated exactly at the cut (sessions.recipe: published)"
        selection.keep(f"date <> {cut}", removes=reason)

    selection.number()
    items = training_items(selection.clicks, selection.sessions)
    items = Table(f"SELECT * FROM {items} ANTI JOIN {rare} USING (item_key)")
    seen = items if spared is None else Table(f"SELECT item_key FROM {items} UNION {spared.sql}")
    selection.drop_unseen_items(seen, rare if config.recipe == "published" else None)
    selection.keep(long_enough, removes=f"test sessions left {too_short}")
    if config.training_share < 1:
        selection.shorten(
            keep_latest_examples(selection.sessions, config.training_share),
            removes=f"all but the latest {config.training_share:.2%} of the training examples "
            "(sessions.training_share)",
        )
    return items


class _Selection:
    """The sessions still kept, each with the number of its clicks still kept."""

    def __init__(self, clicks: Table, config: SessionsConfig) -> None:
        self.clicks = clicks
        self.account = Account(len(clicks))
        engine.current().make_room(self.account.left)
        self._is_split = False
        by_last_row = config.recipe == "published" and config.by != "gap"
        given = "min(split), min(first_target)" if is_published(clicks) else "'train', 0"
        self.sessions = Table(
            f"""SELECT * FROM (
                    SELECT session, min(row), {"max_by(time, row)" if by_last_row else "max(time)"},
                           count(*), {given} FROM {clicks} GROUP BY session
                ) AS summary (session, row, date, clicks, split, first_target)"""
        ).materialize()

    def keep(self, condition: str, *, removes: str) -> None:
        if self.account.remove(removes, self.sessions.where(f"NOT ({condition})"), weight="clicks"):
            self.sessions = self.sessions.where(condition)
            self._require_both_periods(removes)

    def require_newer_than(self, date: int) -> None:
        if len(self.sessions.where(f"split = 'train' AND date > {date}")) < 2:
            raise UserError(
                f"The model has already learnt the sessions up to {format_date(date)}, and this "
                "log has nothing newer before its test period (sessions.test_share)."
            )

    def mark_test_period(self, cut: int) -> None:
        self.sessions = self._with(split=f"if(date > {cut}, 'test', 'train')")
        self._is_split = True

    def number(self) -> None:
        self.sessions = Table(
            f"""SELECT *, CAST(row_number() OVER (ORDER BY date, row) - 1 AS INTEGER) AS number
                FROM {self.sessions}"""
        ).materialize()

    def drop_rare_items(self, min_clicks: int, spared: Table | None) -> Table:
        """Clicks already marked as test neither count nor go."""
        counted = self._in("train", self.clicks)
        if spared is not None:
            counted = Table(f"SELECT * FROM {counted} ANTI JOIN {spared} USING (item_key)")
        rare = Table(
            f"SELECT item_key FROM {counted} GROUP BY item_key HAVING count(*) < {min_clicks}"
        ).materialize()
        # Joined with the few rare items first, the clicks that meet the sessions are few too.
        on_rare = Table(f"SELECT session, row FROM {self.clicks} SEMI JOIN {rare} USING (item_key)")
        self._drop_clicks(
            self._in("train", on_rare.materialize()),
            removes=f"items with under {min_clicks} clicks (sessions.min_item_clicks)",
        )
        return rare

    def drop_unseen_items(self, items: Table, already_dropped: Table | None) -> None:
        (total,) = Table(
            f"SELECT sum(clicks) FROM {self.sessions} WHERE split = 'test'"
        ).first_row()
        unseen = Table(
            f"SELECT * FROM {self._in('test', self.clicks)} ANTI JOIN {items} USING (item_key)"
        )
        if already_dropped is not None:
            unseen = Table(f"SELECT * FROM {unseen} ANTI JOIN {already_dropped} USING (item_key)")
        count = self._drop_clicks(unseen, removes="test clicks on items that training lacks")
        self.account.note(
            f"{count:,} of the {total:,} test clicks ({count / total:.1%}) were on items unseen in "
            "training. They are left out; in a live shop each would be a miss."
        )

    def shorten(self, losses: Table, *, removes: str) -> int:
        """`losses` has each `session` that loses clicks, the number `lost`, and one `row`."""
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

    def _in(self, split: str, clicks: Table) -> Table:
        sessions = self.sessions.where(f"split = '{split}'")
        return Table(f"SELECT * FROM {clicks} SEMI JOIN {sessions} USING (session)")

    def _with(self, join: str = "", **changed: str) -> Table:
        columns = [f"{changed.get(name, name)} AS {name}" for name in self.sessions.columns]
        return Table(f"SELECT {', '.join(columns)} FROM {self.sessions} {join}")

    def _require_both_periods(self, removes: str) -> None:
        if self._is_split:
            left = {
                split for (split,) in Table(f"SELECT DISTINCT split FROM {self.sessions}").rows()
            }
            for split, period in [("train", "training"), ("test", "test")]:
                if split not in left:
                    raise UserError(
                        f"No {period} clicks are left after removing {removes}. A small log may "
                        "need a lower threshold, as in --params sessions.min_item_clicks:1."
                    )
