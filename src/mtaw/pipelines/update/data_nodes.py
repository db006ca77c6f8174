"""The folder's history and the newer log become one log, which is prepared as in a plain run."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from mtaw.artifacts.manifest import HISTORY, SESSIONS, read_item_ids, read_manifest
from mtaw.data.account import Account
from mtaw.data.config import PrefixesConfig, SessionsConfig
from mtaw.data.examples import Role
from mtaw.data.preparation.augmentation import examples_of, require_examples
from mtaw.data.preparation.cleaning import events_by_day, handle_duplicates
from mtaw.data.preparation.context import context_of
from mtaw.data.preparation.history import as_events, as_history, union, window_of
from mtaw.data.preparation.selection import Selection
from mtaw.data.preparation.sessions import extract_sessions, is_published, keep_usable_rows
from mtaw.data.preparation.split import all_for_testing, all_for_training
from mtaw.data.preparation.steps import choose_steps
from mtaw.data.schema import EVENT_COLUMNS
from mtaw.data.table import Table
from mtaw.data.units import format_date, format_time
from mtaw.data.vocabulary import in_saved_order, saved_vocabulary
from mtaw.errors import UserError
from mtaw.serving.config import HISTORY_DAYS, UpdateConfig

Json = dict[str, Any]

VALIDATION_SHARE = 0.25  # the gate holds out this share of the entirely new sessions, the latest


def merge_with_history(
    events: Table, config: SessionsConfig, update: UpdateConfig
) -> tuple[Table, Json, Json]:
    """Return the merged events within the window, a summary of the merge, and the log's account."""
    from mtaw.evaluation.gate import Merge, check_merge, enforce
    from mtaw.pipelines.update import format_1

    manifest = read_manifest(update.folder)
    _require_logs_with_times(events, manifest)
    settings = _history_settings(manifest, update)
    account, complete_after = Account(len(events), may_empty=True), settings["complete_after"]
    events = keep_usable_rows(handle_duplicates(events, config, account), config, account)
    steps = manifest["data"].get("steps") or _steps_in(events, config)
    if complete_after is not None:
        reason = f"events up to {format_time(complete_after)}, which the first model had learnt"
        events = account.keep(events, f"time > {complete_after}", removes=reason)
    given = as_history(events, settings["salt"]).materialize()
    if SESSIONS in manifest["checksums"]:  # of format 1, or converted from it
        stored = format_1.history_of(update.folder, complete_after, settings["days"])
    else:
        stored = Table.read(update.folder / HISTORY)
    if complete_after is not None:
        stored = format_1.without_superseded(stored, given, complete_after)

    merged = union(stored, given).materialize()
    start, end = window_of(merged, settings["days"], config)
    of_log = Table(
        f"SELECT given_row AS row, is_new, time FROM {merged} WHERE given_row IS NOT NULL"
    )
    reason = f"events before {format_date(start)}, outside the window (update.history_days)"
    new = account.keep(of_log, f"time >= {start}", removes=reason)
    in_window = account.left
    new = account.keep(new, "is_new", removes="events that the model folder already has")
    (stored_until,) = Table(
        f"SELECT coalesce(max(time), {start}) FROM {stored} WHERE time < {end}"
    ).first_row()
    days = list(events_by_day(merged.where(f"time BETWEEN {stored_until} AND {end}")))
    found = Merge(
        days=settings["days"],
        in_window=in_window,
        new_events=account.left,
        strays=len(new.where(f"time >= {end}")),
        stored=len(stored),
        stored_kept=len(stored.where(f"time >= {start}")),
        longest_pause=max((later - day for day, later in pairwise(days)), default=0),
        has_session_ids=bool(len(given.where("session IS NOT NULL"))),
        needs_session_ids=complete_after is None and not len(stored.where("session IS NULL")),
    )
    (until,) = Table(f"SELECT coalesce(max(time), 0) FROM {new} WHERE time < {end}").first_row()
    merge = {
        "history": settings,
        "steps": steps,
        "new_events": account.left,
        "old_events": found.stored_kept,
        "until": format_time(until)[:19],
        "checks": enforce(check_merge(found) if len(given) else [], force=update.force),
    }
    return as_events(merged.where(f"time >= {start}")), merge, account.as_json()


def group_merged_events(events: Table, merge: Json, config: SessionsConfig) -> tuple[Table, Table]:
    return extract_sessions(events, _for_merged_log(config, merge), quiet=True)[:2]


def select_new_moves(
    events: Table,
    clicks: Table,
    items: Table,
    merge: Json,
    config: SessionsConfig,
    prefixes: PrefixesConfig,
    update: UpdateConfig,
) -> tuple[Table, Table, Table]:
    """The old model's vocabulary, and the examples that it is scored on, with their context.

    They are the moves to a new event, each with its whole prefix, which may begin in an older log.
    """
    new_rows = Table(f"SELECT row FROM {events} WHERE is_new")
    split, _ = all_for_testing(clicks, _for_merged_log(config, merge), quiet=True)
    touched = Table(f"SELECT session FROM {clicks} SEMI JOIN {new_rows} USING (row)")
    # The oldest session is included, so that `steps_of` has a row to read even if nothing is new.
    touched = Table(f"{touched.sql} UNION SELECT session FROM {split} WHERE number = 0")
    split = Table(f"SELECT * FROM {split} SEMI JOIN {touched} USING (session)").materialize()
    vocabulary = saved_vocabulary(read_item_ids(update.folder), items)
    test = examples_of("test", clicks, items, split, vocabulary, prefixes)
    newness = Table(f"SELECT row, is_new FROM {events}")
    context = context_of(
        events, Table(f"SELECT * FROM {clicks} JOIN {newness} USING (row)"), split, "is_new"
    )
    test = Table(
        f"""SELECT session, position, item_index, is_target AND is_new AS is_target,
                   if(is_target AND NOT is_new, {Role.EARLY}, role) AS role, item, row, is_new,
                   {", ".join(EVENT_COLUMNS)}
            FROM {test} JOIN {newness} USING (row)"""
    )
    return vocabulary, test, context


def prepare_merged_log(
    events: Table,
    clicks: Table,
    items: Table,
    saved: Table,
    merge: Json,
    config: SessionsConfig,
    prefixes: PrefixesConfig,
    update: UpdateConfig,
) -> tuple[Table, Table, Table]:
    """The split, the vocabulary and the examples of one run on the merged log.

    The split also says which sessions are new to the model, and which of those the gate holds out.
    """
    split, vocabulary = all_for_training(clicks, items, _for_merged_log(config, merge))
    vocabulary = in_saved_order(vocabulary, saved).materialize()
    examples = examples_of("train", clicks, items, split, vocabulary, prefixes)
    learnt_until = read_manifest(update.folder)["data"]["learnt_until"]
    unlearnt = Table(f"SELECT row, is_new OR time > {learnt_until} AS is_new FROM {events}")
    newness = Table(
        f"""SELECT session, count_if(is_new) > 0 AS is_new, count_if(NOT is_new) = 0 AS is_all_new
            FROM {clicks} JOIN {unlearnt} USING (row) GROUP BY session"""
    )
    split = Table(f"SELECT * FROM {split} JOIN {newness} USING (session)").materialize()
    wholly_new = split.where("is_all_new")
    held_out = f"ORDER BY number DESC LIMIT {int(VALIDATION_SHARE * len(wholly_new))}"
    (first,) = Table(f"SELECT min(number) FROM ({wholly_new.sql} {held_out})").first_row()
    is_held_out = "false" if first is None else f"is_all_new AND number >= {first}"
    split = Table(
        f"""SELECT session, number, date, if({is_held_out}, 'validation', 'train') AS split,
                   clicks, first_target, steps, since, is_new FROM {split}"""
    )
    return split, vocabulary, require_examples(examples, "train", prefixes)


def _require_logs_with_times(events: Table, manifest: Json) -> None:
    if is_published(events) or not manifest["data"]["learnt_until"]:
        raise UserError("An update needs logs with times, and a published split has none.")
    if "split" in events.columns:
        raise UserError(
            "An update learns its whole log, so it takes no test log. Leave out data.test_path, "
            "and any files that are named as test data."
        )


def _history_settings(manifest: Json, update: UpdateConfig) -> Json:
    """The history's settings. A format 1 folder stored no events, so it gets `complete_after`."""
    settings = manifest.get("history") or {
        "salt": manifest["id"][:32],
        "days": HISTORY_DAYS,
        "complete_after": manifest["data"]["learnt_until"],
    }
    return settings | {"days": update.history_days or settings["days"]}


def _steps_in(events: Table, config: SessionsConfig) -> str:
    """Choose the kind of step from this log, for a model whose manifest does not record it."""
    config = replace(config, duplicates="keep", stray_times="keep")
    selection = Selection(extract_sessions(events, config, quiet=True)[0], config, quiet=True)
    selection.sessions = selection.sessions.where("clicks > 1")
    return choose_steps(selection, config)


def _for_merged_log(config: SessionsConfig, merge: Json) -> SessionsConfig:
    """Settings for the merged log. `max_id` is off: it was applied before the ids were hashed."""
    own = {"recipe": "leak_free", "max_id": None, "steps": merge["steps"]}
    return replace(config, min_item_clicks=config.fewest_item_clicks, **own)
