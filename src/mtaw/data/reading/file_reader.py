"""Read one file of any format into Parquet parts. On Spark, an executor does this."""

import os
import pickle
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.data.config import DataConfig
from mtaw.data.reading.delimited import read_delimited
from mtaw.data.reading.events import EXAMPLES_PER_REASON, UNREADABLE, Converted, convert
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.json_lines import read_json_lines
from mtaw.data.reading.parquet import read_parquet
from mtaw.data.reading.rows import BadRow, Rows
from mtaw.data.reading.spreadsheet import read_spreadsheet
from mtaw.data.reading.times import TimeReader
from mtaw.errors import UserError, full_disk

ROWS_PER_FILE = 10**12  # a row's number is its file's number times this, plus its place there
ALWAYS_TOLERATED_ROWS = 2  # a footer or a cut-off last line, however short the file
HOPELESS_ROWS = 50_000
CONVERTING_THREADS = min(4, pa.cpu_count())  # one parser keeps no more than these busy
_PARQUET_OPTIONS = {
    "use_dictionary": ["file", "event"],
    "column_encoding": dict.fromkeys(["row", "line", "time"], "DELTA_BINARY_PACKED"),
    "compression": dict.fromkeys(["session", "visitor", "item"], "snappy"),
    # They let later queries skip the parts where a column is all null, or never.
    "write_statistics": ["row", "session", "sequence", "day_first", "month_first"],
    "write_batch_size": 16_384,
    "store_schema": False,
}


@dataclass
class Tally:
    """What became of the rows of one file, or of several."""

    events: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    examples: dict[str, list[str]] = field(default_factory=dict)  # by reason
    event_types: Counter[str] = field(default_factory=Counter)
    columns: list[str] = field(default_factory=list)  # each different choice of them
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return self.events + self.dropped.total()

    @property
    def unreadable(self) -> int:
        return sum(self.dropped[reason] for reason in UNREADABLE)

    def add(self, other: "Tally") -> None:
        self.events += other.events
        self.dropped += other.dropped
        self.event_types = Counter(dict((self.event_types + other.event_types).most_common(1000)))
        self.columns = list(dict.fromkeys(self.columns + other.columns))
        self.notes += other.notes
        for reason, examples in other.examples.items():
            self.examples[reason] = (self.examples.get(reason, []) + examples)[:EXAMPLES_PER_REASON]


def read_file(config: DataConfig, folder: Path, numbered_file: tuple[int, LogFile]) -> Tally:
    number, file = numbered_file
    try:
        tally = _convert(_reader_for(file)(file, config), config, folder, number * ROWS_PER_FILE)
    except UnicodeError as error:
        raise UserError(
            f"{file.name} is not {config.encoding} text throughout ({error}). "
            "Set data.encoding, for example to cp1252 or utf-16."
        ) from error
    except (
        OSError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
        pa.ArrowInvalid,
        ParseError,
    ) as error:
        if full_disk(error):
            raise
        raise UserError(f"{file.name} cannot be read, or is damaged: {error}") from error
    _refuse_if_often_unreadable(file, tally, config.max_unreadable_share)
    return tally


def _reader_for(file: LogFile) -> Callable[[LogFile, DataConfig], Iterator[Rows]]:
    start = file.start(64)
    if start.startswith(b"PAR1"):
        return read_parquet
    if start.startswith(b"PK\x03\x04") and file.suffix in (".xlsx", ".xlsm"):
        return read_spreadsheet
    if start.startswith(pickle.PROTO):
        raise UserError(
            f"{file.name} is a pickle. Set data.path to the folder of its published split, "
            "on this machine: test.txt beside all_train_seq.txt or train.txt."
        )
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
        raise UserError(
            f"{file.name} is an archive or a workbook, but not one that its name announces as "
            ".zip, .gz, .zst or .xlsx. Rename it, or save it as CSV or xlsx."
        )
    if start.lstrip().startswith(b"{") or {"json", "jsonl", "ndjson"} & set(file.extensions):
        return read_json_lines
    return read_delimited


def _convert(batches: Iterator[Rows], config: DataConfig, folder: Path, first_row: int) -> Tally:
    """While this thread parses, others convert and write, a few batches behind."""
    tally, times = Tally(), TimeReader(config.time_format)
    waiting: deque[Future[Tally]] = deque()
    with ThreadPoolExecutor(CONVERTING_THREADS) as threads:
        for rows in batches:
            waiting.append(threads.submit(_write_part, rows, first_row, times, config, folder))
            first_row += len(rows.fields)
            if len(waiting) > CONVERTING_THREADS or not tally.events:  # the first settles times
                tally.add(waiting.popleft().result())
            if tally.unreadable > max(HOPELESS_ROWS, 0.9 * tally.rows):
                return tally
        for part in waiting:
            tally.add(part.result())
    return tally


def _write_part(
    rows: Rows, first_row: int, times: TimeReader, config: DataConfig, folder: Path
) -> Tally:
    converted = convert(rows, first_row, times, config)
    if len(converted.events):
        with (folder / f"part-{first_row:018}.parquet").open("wb") as part:
            pq.write_table(converted.events, part, **_PARQUET_OPTIONS)
            part.flush()
            os.fsync(part.fileno())  # here the wait overlaps with other batches' work
    return _tally_of(rows, converted)


def _tally_of(rows: Rows, converted: Converted) -> Tally:
    examples: dict[str, list[str]] = {}
    for bad in [*rows.broken, *converted.examples]:
        examples.setdefault(bad.reason, []).append(_cite(rows.file, bad))
    return Tally(
        len(converted.events),
        Counter(converted.dropped) + Counter(bad.reason for bad in rows.broken),
        examples,
        Counter(converted.event_types),
        [", ".join(f"{role} = {name!r}" for role, name in rows.roles.items())],
        [rows.note] if rows.note else [],
    )


def _cite(file: str, bad: BadRow) -> str:
    return f"{file}, line {bad.line}: {bad.text[:200]!r}"


def _refuse_if_often_unreadable(file: LogFile, tally: Tally, allowed_share: float) -> None:
    tolerated = max(ALWAYS_TOLERATED_ROWS, allowed_share * tally.rows) if allowed_share else 0
    if tally.unreadable > tolerated:
        causes = [
            "\n  ".join([f"{reason}: {tally.dropped[reason]:,}", *tally.examples[reason]])
            for reason in UNREADABLE
            if tally.dropped[reason]
        ]
        raise UserError(
            f"{tally.unreadable:,} of the {tally.rows:,} rows read from {file.name} are "
            f"unreadable, more than the {100 * allowed_share:g}% allowed "
            "(data.max_unreadable_share).\n" + "\n".join(causes)
        )
