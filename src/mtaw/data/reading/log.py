"""Read a click log into the event table.

The event table has a row for each readable click:

    row         a number that grows through the files, in their order
    file, line  where it came from
    session     text, or NULL where the log gives none
    visitor     text, or NULL
    item        text
    event       its type, as text, or NULL
    time        nanoseconds since 1970, in UTC
    sequence    its order in the session, where the log has a column for that
    content     a hash of its fields, the unused ones too, by which duplicates are found
    split       'train' or 'test'; only there if the user gave a test log
"""

import codecs
from functools import partial

from mtaw.data import engine
from mtaw.data.account import Account, Removal
from mtaw.data.config import DataConfig
from mtaw.data.reading.events import REASONS, wanted_event_types
from mtaw.data.reading.file_reader import ROWS_PER_FILE, Tally, read_file
from mtaw.data.reading.files import find_logs, without_credentials
from mtaw.data.table import Table
from mtaw.data.units import format_date
from mtaw.errors import UserError


def read_log(
    location: str, config: DataConfig, *, needs_every_type: bool = True
) -> tuple[Table, Account]:
    """The events of a file, a folder or a glob, and an account of the rows that gave none."""
    try:
        codecs.lookup(config.encoding)
    except LookupError as error:
        raise UserError(f"data.encoding: {error}") from error
    training, test, skipped = find_logs(location, config.test_path)
    files = training + test
    folder = engine.scratch_path(".parquet")
    folder.mkdir()
    tallies = engine.current().map(partial(read_file, config, folder), [*enumerate(files)])
    if not any(of_file.rows for of_file in tallies[: len(training)]):
        raise UserError(
            f"{without_credentials(location)} is empty, or has no rows below its header."
        )
    tally = Tally()
    for of_file in tallies:
        tally.add(of_file)

    account = Account(tally.rows)
    first, last = files[0].name, files[-1].name
    origin = first if len(files) == 1 else f"{len(files):,} files, {first} to {last}"
    account.note(f"Read {tally.rows:,} rows from {origin}.")
    if skipped:
        account.note(f"Files not taken for logs: {len(skipped):,}, such as {skipped[:5]}.")
    for note in [*(f"Columns: {columns}." for columns in tally.columns), *tally.notes[:5]]:
        account.note(note)
    _account_for_event_types(tally, config, account, needs_every_type)
    for reason in filter(tally.dropped.get, REASONS):
        account.record(Removal(reason, tally.dropped[reason], tally.examples[reason]))
    events = _settle_day_and_month(Table.from_scratch(folder), config.date_order, account)
    if not test:
        return events, account
    for name, part in [("training", tallies[: len(training)]), ("test", tallies[len(training) :])]:
        if not any(of_file.events for of_file in part):
            raise UserError(f"The {name} log has no row that counts as a click.")
    account.note(f"The test log, which is never learnt: {[file.name for file in test[:5]]}.")
    split = f"if(row < {len(training) * ROWS_PER_FILE}, 'train', 'test')"
    return Table(f"SELECT *, {split} AS split FROM {events}"), account


def _account_for_event_types(
    tally: Tally, config: DataConfig, account: Account, needs_every_type: bool
) -> None:
    wanted, present = wanted_event_types(config), {name.lower() for name in tally.event_types}
    for name in wanted:
        if name not in present and (needs_every_type or present.isdisjoint(wanted)):
            found = sorted(present)[:20]
            raise UserError(f"data.event_types: the log has no event {name!r}, only {found}.")
    if len(present) > 1:
        counts = ", ".join(f"{name!r} {n:,}" for name, n in tally.event_types.most_common(10))
        chosen = ", ".join(wanted) or "all"
        account.note(f"Event types: {counts}. Counted as clicks (data.event_types): {chosen}.")


def _settle_day_and_month(events: Table, order: str, account: Account) -> Table:
    """A date such as 01/02/2024 was read both ways, for the whole log to decide between them."""
    doubtful, only_by_day, only_by_month, either = Table(
        f"""SELECT count(*), min(if(month_first IS NULL, row, NULL)),
                   min(if(day_first IS NULL, row, NULL)),
                   min(if(day_first <> month_first, row, NULL))
            FROM {events} WHERE day_first IS NOT NULL OR month_first IS NOT NULL"""
    ).first_row()
    if not doubtful:
        return events

    def cite(row: int) -> str:
        select = f"SELECT file, line, day_first, month_first FROM {events} WHERE row = {row}"
        file, line, *readings = Table(select).first_row()
        dates = " or ".join(format_date(time) for time in readings if time is not None)
        return f"{file}, line {line}: {dates}"

    if only_by_day is not None and only_by_month is not None:
        raise UserError(
            f"The log's times put the day first ({cite(only_by_day)}) and also the month first "
            f"({cite(only_by_month)}). Write them all one way."
        )
    if order == "auto" and either is not None and only_by_day is None and only_by_month is None:
        raise UserError(
            f"Day and month cannot be told apart in the log's times ({cite(either)}). "
            "Set data.date_order to day_first or month_first, or give data.time_format."
        )
    if only_by_day is None and only_by_month is None:
        first = "month" if order == "month_first" else "day"
    else:
        first = "day" if only_by_month is None else "month"
        account.settled["date_order"] = f"{first}_first"
    account.note(f"Dates are read with the {first} first.")
    return Table(
        f"""SELECT row, file, line, session, visitor, item, event,
                   coalesce(time, {first}_first) AS time, sequence, content FROM {events}"""
    )
