"""Read files of any format into Parquet parts. On Spark, an executor does this."""

import os
import re
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.data.config import DataConfig
from mtaw.data.reading.columns import may_describe_item
from mtaw.data.reading.events import convert
from mtaw.data.reading.files import LogFile, remote_errors
from mtaw.data.reading.formats import reader_for
from mtaw.data.reading.nested import with_listed_items
from mtaw.data.reading.rows import BYTES_PER_BATCH, ROWS_PER_BATCH, Rows
from mtaw.data.reading.tally import Tally, spare_columns
from mtaw.data.reading.times import TimeReader
from mtaw.errors import UserError, full_disk

ROWS_PER_FILE = 10**12  # a row's number is its file's number times this, plus its place there
HOPELESS_ROWS = 50_000
CONVERTING_THREADS = min(4, pa.cpu_count())  # the single parser cannot feed more threads
_PARQUET_OPTIONS = {
    "use_dictionary": ["file", "event", "site"],
    "column_encoding": dict.fromkeys(["row", "line", "time"], "DELTA_BINARY_PACKED"),
    "compression": dict.fromkeys(["session", "visitor", "item"], "snappy"),
    # Statistics let later queries skip the parts where a column is always or never null.
    "write_statistics": [
        "row",
        "session",
        "visitor",
        "site",
        "sequence",
        "day_first",
        "month_first",
    ],
    "write_batch_size": 16_384,
    "store_schema": False,
}


class _Piece(NamedTuple):
    file_number: int
    first_row: int
    rows: Rows


def read_files(config: DataConfig, folder: Path, files: list[tuple[int, LogFile]]) -> list[Tally]:
    """Write the events of these numbered files into `folder`, and return a tally for each file.

    While this thread parses, others convert and write, a few batches behind.
    """
    tallies = {number: Tally() for number, _ in files}
    waiting: deque[Future[list[tuple[int, Tally]]]] = deque()

    def collect() -> None:
        for number, tally in waiting.popleft().result():
            tallies[number].add(tally)

    times, previous = TimeReader(config.time_format), None
    with ThreadPoolExecutor(CONVERTING_THREADS) as threads:
        for batch in _batches(files, config):
            number = batch[0].file_number
            if is_first := number != previous:  # a file's first batch sets its time format
                times = TimeReader(config.time_format)
            previous = number if batch[-1].file_number == number else None
            waiting.append(threads.submit(_write_part, batch, times, config, folder))
            while len(waiting) > CONVERTING_THREADS or (is_first and waiting):
                collect()
            if tallies[number].unreadable > max(HOPELESS_ROWS, 0.9 * tallies[number].rows):
                break
        while waiting:
            collect()
    for number, file in files:
        tallies[number].refuse_if_often_unreadable(file.name, config.max_unreadable_share)
    return list(tallies.values())


def _batches(files: list[tuple[int, LogFile]], config: DataConfig) -> Iterator[list[_Piece]]:
    """Group small pieces of the same shape, because each conversion has a fixed cost."""
    batch: list[_Piece] = []
    row_count = size = 0
    shape = None
    for number, file in files:
        for piece in pieces(number, file, config):
            if (own_shape := _shape(piece.rows)) != shape and batch:
                yield batch
                batch, row_count, size = [], 0, 0
            batch.append(piece)
            shape, row_count = own_shape, row_count + len(piece.rows.lines)
            size += piece.rows.fields.get_total_buffer_size()
            if 2 * row_count >= ROWS_PER_BATCH or 2 * size >= BYTES_PER_BATCH:
                yield batch
                batch, row_count, size = [], 0, 0
    if batch:
        yield batch


def pieces(number: int, file: LogFile, config: DataConfig) -> Iterator[_Piece]:
    first_row = number * ROWS_PER_FILE
    with explained(file, config):
        for rows in reader_for(file)(file, config):
            rows = with_listed_items(with_partitions(rows, file, {*rows.roles.values()}))
            yield _Piece(number, first_row, rows)
            first_row += len(rows.lines)


def with_partitions(rows: Rows, file: LogFile, wanted: set[str]) -> Rows:
    """Add the wanted columns that the file's Hive folders give."""
    fields = rows.fields
    for name in sorted({*file.partitions} & wanted - {*fields.column_names}):
        value = pa.scalar(file.partitions[name], pa.string())
        fields = fields.append_column(name, pa.repeat(value, len(fields)))
    return replace(rows, fields=fields)


def _shape(rows: Rows) -> object:
    """A batching key. It has the digit count of numeric times, as files may differ in format."""
    name, time = rows.roles.get("time"), None
    if len(rows.lines) and name in rows.fields.column_names:
        time = re.sub(r"\d", "0", str(rows.fields[name][0].as_py()))
    return rows.fields.schema, rows.roles, time if time and time.isdigit() else None


@contextmanager
def explained(file: LogFile, config: DataConfig, key: str = "data.encoding") -> Iterator[None]:
    """Turn an error in reading the file into a UserError. `key` is what sets its encoding."""
    try:
        with remote_errors(file.filesystem, file.location):
            yield
    except UnicodeError as error:
        raise UserError(
            f"{file.name} is not {config.encoding} text throughout ({error}). "
            f"Set {key}, for example to cp1252 or utf-16."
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


def _write_part(
    batch: list[_Piece], times: TimeReader, config: DataConfig, folder: Path
) -> list[tuple[int, Tally]]:
    parts = [piece.rows for piece in batch]
    sizes = [len(rows.lines) for rows in parts]
    starts = np.cumsum([0, *sizes])
    lines = np.concatenate([rows.lines for rows in parts])
    whole = replace(parts[0], fields=pa.concat_tables(rows.fields for rows in parts), lines=lines)
    numbers = np.repeat([piece.first_row for piece in batch] - starts[:-1], sizes)
    names = {name: index for index, name in enumerate(dict.fromkeys(rows.file for rows in parts))}
    indices = np.array([names[rows.file] for rows in parts], np.int32).repeat(sizes)
    files = pa.DictionaryArray.from_arrays(indices, list(names))
    converted = convert(whole, numbers + np.arange(len(lines)), files, times, config)
    if len(converted.events):
        with (folder / f"part-{converted.events['row'][0].as_py():018}.parquet").open("wb") as part:
            pq.write_table(converted.events, part, **_PARQUET_OPTIONS)
            part.flush()
            os.fsync(part.fileno())  # syncing here overlaps with work on other batches
    tallies = []
    for piece, start, stop in zip(batch, starts, starts[1:], strict=False):
        dropped = {
            reason: places[slice(*places.searchsorted([start, stop]))] - start
            for reason, places in converted.dropped.items()
        }
        tallies.append((piece.file_number, Tally.of(piece.rows, dropped)))
    tallies[0][1].event_types = Counter(converted.event_types)
    unused = {*whole.fields.column_names} - {*whole.roles.values()}
    tallies[0][1].item_columns = {n for n in unused if may_describe_item(n, config.attributes)}
    tallies[0][1].spare_columns = (
        spare_columns(whole) if batch[0].first_row % ROWS_PER_FILE == 0 else {}
    )
    return tallies
