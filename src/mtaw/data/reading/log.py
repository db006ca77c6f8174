"""Read a click log into the event table.

The event table has a row for each readable click:

    row         a number that grows through the files, in their order
    file, line  where it came from
    session     text, or NULL where the log gives none
    visitor     text, or NULL
    item        text
    event       its type, as text, or NULL
    site        its shop or site, as text, or NULL
    time        nanoseconds since 1970, in UTC
    sequence    its order in the session, where the log has a column for that
    content     a hash of its fields, the unused ones too, by which duplicates are found
    split       'train' or 'test'; only there if the user gave a test log
"""

from functools import partial

from mtaw.credentials import without_credentials
from mtaw.data.account import Account, Removal
from mtaw.data.config import DataConfig, event_type_names
from mtaw.data.engines import engine
from mtaw.data.reading import doubts
from mtaw.data.reading.events import REASONS
from mtaw.data.reading.file_reader import ROWS_PER_FILE, read_files
from mtaw.data.reading.files import LogFile, require_encoding
from mtaw.data.reading.locations import find_logs
from mtaw.data.reading.rows import BYTES_PER_BATCH
from mtaw.data.reading.snapshot import without_floods
from mtaw.data.reading.tally import Tally
from mtaw.data.table import Table
from mtaw.errors import UserError


def read_log(location: str, config: DataConfig) -> tuple[Table, Account]:
    """The events of a file, a folder or a glob, and an account of the rows that gave none."""
    require_encoding(config.encoding, "data.encoding")
    training, test, skipped = find_logs(location, config.test_path)
    files, folder = training + test, engine.scratch_path(".parquet")
    folder.mkdir()
    tasks = engine.current().map(partial(read_files, config, folder), _tasks(files))
    tallies, tally = [of_file for task in tasks for of_file in task], Tally()
    if not any(of_file.rows for of_file in tallies[: len(training)]):
        raise UserError(
            f"{without_credentials(location)} is empty, or has no rows below its header."
        )
    for of_file in tallies:
        tally.add(of_file)

    account = Account(tally.rows, item_columns=sorted(tally.item_columns))
    _note_what_was_read(files, skipped, tally, account)
    _check_event_types(tally, config, account)
    doubts.require_suitable_columns(tally, config)
    for reason in filter(tally.dropped.get, REASONS):
        account.record(Removal(reason, tally.dropped[reason], tally.examples[reason]))
    events = doubts.settle_day_and_month(Table.from_scratch(folder), config.date_order, account)
    events = doubts.without_stand_ins(events, tally, config, account)
    doubts.require_ids_of_one_site(events, tally, config)
    if all(file.is_event_log for file in files):
        events = without_floods(events, account)
    if not test:
        return events, account
    for name, part in [("training", tallies[: len(training)]), ("test", tallies[len(training) :])]:
        if not any(of_file.events for of_file in part):
            raise UserError(f"The {name} log has no row that counts as a click.")
    account.note(f"The test log, which is never learnt: {[file.name for file in test[:5]]}.")
    split = f"if(row < {len(training) * ROWS_PER_FILE}, 'train', 'test')"
    return Table(f"SELECT *, {split} AS split FROM {events}"), account


def _tasks(files: list[LogFile]) -> list[list[tuple[int, LogFile]]]:
    """Group the files into tasks: one for each large file, while small files share one."""
    tasks: list[list[tuple[int, LogFile]]] = []
    size = 0
    for number, file in enumerate(files):
        if not tasks or (size := size + file.size) > BYTES_PER_BATCH:
            tasks.append([])
            size = file.size
        tasks[-1].append((number, file))
    return tasks


def _note_what_was_read(
    files: list[LogFile], skipped: list[str], tally: Tally, account: Account
) -> None:
    first, last = files[0].name, files[-1].name
    origin = first if len(files) == 1 else f"{len(files):,} files, {first} to {last}"
    account.note(f"Read {tally.rows:,} rows from {origin}.")
    if skipped:
        account.note(f"Files not taken for logs: {len(skipped):,}, such as {skipped[:5]}.")
    for roles in tally.roles[:10]:
        account.note(f"Columns: {', '.join(f'{role} = {name!r}' for role, name in roles.items())}.")
    for note in tally.notes[:5]:
        account.note(note)


def _check_event_types(tally: Tally, config: DataConfig, account: Account) -> None:
    wanted = event_type_names(config.event_types)
    present = {name.lower() for name in tally.event_types}
    if wanted and not all("event" in roles for roles in tally.roles):
        raise UserError(
            "data.event_types needs a column of event types, and a file of the log has none. "
            "Name it with data.columns.event or, except in an update, set data.event_types:null."
        )
    for name in wanted:
        if name not in present and (config.require_event_types or present.isdisjoint(wanted)):
            found = sorted(present)[:20]
            raise UserError(f"data.event_types: the log has no event {name!r}, only {found}.")
    if len(present) > 1:
        counts = ", ".join(f"{name!r} {n:,}" for name, n in tally.event_types.most_common(10))
        chosen = ", ".join(wanted) or "all"
        account.note(f"Event types: {counts}. Counted as clicks (data.event_types): {chosen}.")
