"""Filter sessions, and split them by time into train, validation and test.

The result, the split, has a row for each session that is kept:

    session       as in the session table
    number        from 0 for the oldest session
    date          the time by which it is split and sorted
    split         'train', 'validation' or 'test'
    clicks        how many of its clicks count, from the first
    first_target  the position of its first target, if a published split gives one
    steps         'time' or 'order' (see `steps.py`); NULL under a published protocol
    since         the start of its period, if its earlier moves are not to be scored
"""

from mtaw.data.account import Account
from mtaw.data.config import SessionsConfig
from mtaw.data.preparation.periods import (
    VALIDATION_SHARE,
    find_cut,
    first_validation_session,
    keep_latest_examples,
    validation_share_by_size,
)
from mtaw.data.preparation.selection import Selection
from mtaw.data.preparation.sessions import is_published
from mtaw.data.preparation.steps import choose_steps
from mtaw.data.table import Table
from mtaw.data.vocabulary import build_vocabulary, training_items, with_test_items


def filter_and_split(
    clicks: Table, items: Table, config: SessionsConfig
) -> tuple[Table, Table, Account]:
    """The split, the vocabulary, and what each filter removed."""
    selection = Selection(clicks, config)
    if is_published(clicks):
        selection.number()
        catalogue = with_test_items(training_items(clicks, selection.sessions), items)
    elif config.recipe == "published":
        catalogue = _follow_published_recipe(selection, config)
    else:
        return _split_own_log(selection, items, config)
    first = first_validation_session(
        selection.sessions, config.validation_share or VALIDATION_SHARE
    )
    selection.mark("validation", f"split = 'train' AND number >= {first}")
    return _as_split(selection), build_vocabulary(catalogue, clicks, items), selection.account


def all_for_training(clicks: Table, items: Table, config: SessionsConfig) -> tuple[Table, Table]:
    """A split with no held-out sessions, and its vocabulary, for training the delivered model."""
    selection = Selection(clicks, config, quiet=True)
    steps = _keep_visits(selection, config)
    selection.number()
    catalogue = _filter_training(selection, config)
    return _as_split(selection, steps), build_vocabulary(catalogue, clicks, items)


def all_for_testing(
    clicks: Table, config: SessionsConfig, *, quiet: bool = False
) -> tuple[Table, Account]:
    """A split for scoring a saved model: the whole log, or its test set if it came with one."""
    selection = Selection(clicks, config, quiet=quiet)
    if selection.is_split:
        selection.is_split = False
        selection.keep("split = 'test'", removes="training sessions, as the data has a test set")
    steps = None if is_published(clicks) else _keep_visits(selection, config)
    selection.mark("test", "true")
    selection.number()
    return _as_split(selection, steps), selection.account


def _split_own_log(
    selection: Selection, items: Table, config: SessionsConfig
) -> tuple[Table, Table, Account]:
    """Validation and test are set aside first, so that no filter can make them easier."""
    steps, test_since = _keep_visits(selection, config), "NULL"
    if not selection.is_split:
        cut = find_cut(selection.sessions, config)
        selection.mark("test", f"date > {cut}")
        test_since = str(cut + 1)
    selection.number()
    can_move = "has_several_items" + (" AND start < date" if steps == "time" else "")
    share = config.validation_share or validation_share_by_size(selection.sessions)
    first = first_validation_session(selection.sessions, share, can_move)
    selection.mark("validation", f"split = 'train' AND number >= {first}")
    (trained_until,) = Table(
        f"SELECT max(date) FROM {selection.sessions} WHERE split = 'train'"
    ).first_row()
    since = f"CASE split WHEN 'validation' THEN {trained_until} WHEN 'test' THEN {test_since} END"
    vocabulary = build_vocabulary(_filter_training(selection, config), selection.clicks, items)
    return _as_split(selection, steps, since), vocabulary, selection.account


def _keep_visits(selection: Selection, config: SessionsConfig) -> str:
    """Drop bots and one-click sessions, and return the kind of step: 'time' or 'order'."""
    _drop_bots(selection, config)
    selection.keep("clicks >= 2", removes="sessions with under 2 clicks (sessions.min_clicks)")
    return choose_steps(selection, config)


def _filter_training(selection: Selection, config: SessionsConfig) -> Table:
    """Apply S²-DHCN's filters, which are all off by default, and return the remaining items."""
    rare = None
    if config.fewest_item_clicks > 1:
        rare = selection.drop_rare_items(config.fewest_item_clicks)
    if rare is not None or config.min_clicks > 2 or config.max_clicks:
        _keep_by_length(selection, config, spared="split <> 'train'")
    items = training_items(selection.clicks, selection.sessions)
    _keep_latest(selection, config)
    return items if rare is None else _without(items, rare)


def _follow_published_recipe(selection: Selection, config: SessionsConfig) -> Table:
    """Filter as the papers do: count items over the test period too, and drop unseen test items."""
    long_enough = f"clicks >= {config.min_clicks}"
    too_short = f"with under {config.min_clicks} clicks (sessions.min_clicks)"
    _drop_bots(selection, config)
    selection.keep(long_enough, removes=f"sessions {too_short}")
    has_test_log = selection.is_split
    rare = selection.drop_rare_items(config.fewest_item_clicks)
    _keep_by_length(selection, config)
    if not has_test_log:
        cut = find_cut(selection.sessions, config)
        selection.mark("test", f"date > {cut}")
        reason = "sessions dated exactly at the cut (sessions.recipe: published)"
        selection.keep(f"date <> {cut}", removes=reason)
    selection.number()
    items = _without(training_items(selection.clicks, selection.sessions), rare)
    selection.drop_unseen_items(items, already_dropped=rare.where(f"NOT {has_test_log}"))
    selection.keep(long_enough, removes=f"test sessions left {too_short}")
    _keep_latest(selection, config)
    return items


def _drop_bots(selection: Selection, config: SessionsConfig) -> None:
    if config.bot_clicks:
        reason = f"bots: sessions with over {config.bot_clicks:,} clicks (sessions.bot_clicks)"
        selection.keep(f"clicks <= {config.bot_clicks}", removes=reason)


def _keep_by_length(selection: Selection, config: SessionsConfig, spared: str = "false") -> None:
    reason = f"sessions left with under {config.min_clicks} clicks (sessions.min_clicks)"
    selection.keep(f"{spared} OR clicks >= {config.min_clicks}", removes=reason)
    if config.max_clicks:
        reason = f"sessions with over {config.max_clicks} clicks (sessions.max_clicks)"
        selection.keep(f"{spared} OR clicks <= {config.max_clicks}", removes=reason)


def _keep_latest(selection: Selection, config: SessionsConfig) -> None:
    if config.training_share < 1:
        selection.shorten(
            keep_latest_examples(selection.sessions, config.training_share),
            removes=f"all but the latest {config.training_share:.2%} of the training examples "
            "(sessions.training_share)",
        )


def _without(items: Table, others: Table) -> Table:
    return Table(f"SELECT * FROM {items} ANTI JOIN {others} USING (item_key)")


def _as_split(selection: Selection, steps: str | None = None, since: str = "NULL") -> Table:
    return Table(
        f"""SELECT session, number, date, split, clicks, first_target,
                   CAST({f"'{steps}'" if steps else "NULL"} AS STRING) AS steps,
                   CAST({since} AS BIGINT) AS since FROM {selection.sessions}"""
    )
