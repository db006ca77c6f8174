"""CSV, TSV and the like, streamed through Arrow's parser with every line's number kept."""

import csv
import io
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from mtaw.data.catalogue import DESCRIPTION
from mtaw.data.config import DataConfig
from mtaw.data.reading.columns import ProductColumns
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.header import SEARCHED_LINES, Header, find_header
from mtaw.data.reading.rows import BYTES_PER_BATCH, CUT_OFF, MALFORMED, ROWS_PER_BATCH, BadRow, Rows
from mtaw.data.reading.tally import ESCAPE_ADVICE
from mtaw.errors import UserError

SEPARATORS = ",;\t|"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "\\x01": "\x01"}
ONE_SEPARATOR = "\x1f"  # replaces a multi-byte separator such as ::, which Arrow rejects
CHARACTERS_PER_BLOCK = 2**20  # also the longest row that is sure to be read
MAX_HEADER_CHARACTERS = 100_000
HOPELESS_ROWS = 10_000


def read_delimited(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    given = SEPARATOR_NAMES.get(config.separator or "", config.separator)
    with file.open_text(config.encoding) as stream:
        text = _Utf8Blocks(stream, given, config.escape)
        lines = text.first_lines(2 * SEARCHED_LINES)
        if not "".join(lines).strip():
            return
        marks = text.separator or SEPARATORS
        splittings = {mark: _Splitting(lines, mark, config.escape) for mark in marks}
        header = find_header(file, splittings, config)
        rows = splittings[header.separator][header.lines : header.lines + 20]
        header = _with_trailing_separator(header, rows)
        text.put_back(lines[header.lines :])
        yield from _Parser(file.name, header, text, config).batches()


class _Splitting(Sequence[list[str]]):
    """The fields of the first lines, split lazily because the header is usually on line 1."""

    def __init__(self, lines: list[str], separator: str, escape: str | None) -> None:
        self._lines, self._separator, self._escape = lines, separator, escape

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        reader = csv.reader(
            [self._lines[index]], delimiter=self._separator, escapechar=self._escape
        )
        return [field.strip() for field in next(reader)]


def _with_trailing_separator(header: Header, rows: list[list[str]]) -> Header:
    """Some programs end each row with a separator but not the header, or the other way round."""
    widths = [len(fields) for fields in rows if any(fields)]
    width, named = max(widths, key=widths.count, default=0), len(header.names)
    if width == named + 1 and not any(fields[-1] for fields in rows if len(fields) == width):
        return replace(header, names=[*header.names, ""])
    if width and not any(header.names[width:]):
        return replace(header, names=header.names[:width])
    return header


class _Utf8Blocks(io.RawIOBase):
    """Wraps a text stream as the stream of UTF-8 bytes that Arrow reads."""

    def __init__(self, text: IO[str], separator: str | None, escape: str | None) -> None:
        self._text, self._escape, self._given = text, escape, separator
        is_plain = not separator or len(separator.encode()) == 1
        self.separator = separator if is_plain else ONE_SEPARATOR
        self._held = ""
        self.has_quotes = self.has_escaped_quotes = False
        self.ends_a_line = True

    def first_lines(self, count: int) -> list[str]:
        lines = (self._text.readline(MAX_HEADER_CHARACTERS) for _ in range(count))
        return [self._prepared(line) for line in takewhile(bool, lines)]

    def put_back(self, lines: list[str]) -> None:
        self._held = "".join(lines) or "\n"  # Arrow refuses an empty file

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        block = self._text.read(CHARACTERS_PER_BLOCK)
        # Read to the end of the line, so that no separator or escape is split across blocks.
        if self._given != self.separator or self._escape:
            block = self._prepared(block + self._text.readline(MAX_HEADER_CHARACTERS))
        block, self._held = self._held + block, ""
        if block:
            self.has_quotes |= '"' in block
            self.has_escaped_quotes |= self.has_quotes and not self._escape and '\\"' in block
            self.ends_a_line = block[-1] in "\r\n"
        return block.encode()

    def _prepared(self, text: str) -> str:
        if self._given and self._given != self.separator:
            text = text.replace(self._given, ONE_SEPARATOR)
        # MySQL writes \N for NULL. Remove it here, or Arrow would unescape it to the letter N.
        return re.sub(r"(?<![\w\\])\\N\b", "", text) if self._escape == "\\" else text


class _Parser:
    """Parses with Arrow and tracks line numbers, as a quoted field may span several lines."""

    def __init__(self, file: str, header: Header, text: _Utf8Blocks, config: DataConfig) -> None:
        self._file, self._header, self._blocks, self._escape = file, header, text, config.escape
        self._has_prose = isinstance(config.columns, ProductColumns)
        self._misfits: list[tuple[int, str]] = []  # records with the wrong number of fields
        self._misfit_count = 0
        self._next_record = 1
        self._lines_above = header.lines  # grows with each line break inside a quoted field
        self._last_field_widths: set[int] = set()

    def batches(self) -> Iterator[Rows]:
        held: list[pa.RecordBatch] = []
        size = 0
        try:
            reader = self._open()
            for batch in reader:
                is_full = size >= BYTES_PER_BATCH or sum(map(len, held)) >= ROWS_PER_BATCH
                if len(batch) and is_full:
                    rows = self._rows(pa.Table.from_batches(held), is_last=False)
                    self._note_widths(rows.fields)
                    yield rows
                    held, size = [], 0
                held.append(batch)
                size += batch.get_total_buffer_size()
        except pa.ArrowInvalid as error:
            raise self._explain(error, held) from error
        rows = self._rows(pa.Table.from_batches(held, reader.schema), is_last=True)
        yield rows if self._blocks.ends_a_line else self._without_cut_off_line(rows)

    def _open(self) -> arrow_csv.CSVStreamingReader:
        names = self._header.names
        return arrow_csv.open_csv(
            self._blocks,
            arrow_csv.ReadOptions(
                column_names=names,
                block_size=64 * CHARACTERS_PER_BLOCK,  # only a limit: each read gives one block
                use_threads=False,  # with threads, Arrow does not number invalid rows
            ),
            arrow_csv.ParseOptions(
                delimiter=self._header.separator,
                escape_char=self._escape or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=self._note_misfit,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    def _note_misfit(self, row: arrow_csv.InvalidRow) -> str:
        # Invalid rows are held in memory, so only the start of each is stored.
        first, *more = row.text.strip().splitlines() or [""]
        has_open_quote = more and '"' in row.text
        self._misfits.append((row.number, first[:1000] + ('\n"' if has_open_quote else "")))
        self._misfit_count += not _is_blank(row.text)
        return "error" if self._misfit_count > max(HOPELESS_ROWS, 0.9 * row.number) else "skip"

    def _rows(self, fields: pa.Table, *, is_last: bool) -> Rows:
        first, skipped = self._next_record, [record for record, _ in self._misfits]
        records = np.delete(
            np.arange(first, first + len(fields) + len(skipped)),
            [record - first for record in skipped if record - first < len(fields) + len(skipped)],
        )[: len(fields)]
        self._next_record = records[-1] + 1 if len(records) else first
        inner_lines = self._inner_lines(fields)
        above = self._lines_above + np.r_[0, inner_lines.cumsum()]
        lines, self._lines_above = records + above[:-1], above[-1]
        for row in np.flatnonzero(inner_lines).tolist():
            self._require_closed_quotes(fields, row, lines[row])

        due = len(skipped) if is_last else bisect_left(skipped, self._next_record)
        broken = [
            BadRow(int(record + above[np.searchsorted(records, record)]), MALFORMED, text)
            for record, text in self._misfits[:due]
            if not _is_blank(text)
        ]
        del self._misfits[:due]
        for bad in broken:
            if len(bad.text.strip().splitlines()) > 1 and '"' in bad.text:
                raise self._unclosed_quote(bad.line)
        return Rows(self._file, fields, self._header.roles, lines, broken)

    def _inner_lines(self, fields: pa.Table) -> np.ndarray:
        counts = np.zeros(len(fields), dtype=np.int64)
        if self._blocks.has_quotes:
            for column in fields.columns:
                text = b"".join(chunk.buffers()[2] or b"" for chunk in column.chunks)
                if b"\n" in text or b"\r" in text:  # far quicker than counting
                    counts += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        return counts

    def _require_closed_quotes(self, fields: pa.Table, row: int, line: int) -> None:
        """Reject a stray quote, which would merge all the rows up to the next quote into one."""
        for name, column in zip(fields.column_names, fields.columns, strict=True):
            text = column[row].as_py().strip()
            if text[:1] + text[-1:] == "[]":  # a long list, wrapped or indented
                continue
            counts = [part.count(self._header.separator) for part in text.splitlines()]
            if len(counts) < 2:
                continue
            # The field contains a whole row, or the end of one and the start of the next.
            are_rows = [
                n == fields.num_columns - 1 for n in (counts[0] + counts[-1], *counts[1:-1])
            ]
            if self._has_prose:  # some of its lines have that many commas by chance
                are_rows = [all(are_rows) and not re.search(DESCRIPTION, name, re.IGNORECASE)]
            if name in self._header.roles.values() or any(are_rows):
                raise self._unclosed_quote(line)

    def _unclosed_quote(self, line: int) -> UserError:
        return UserError(
            f"A quotation mark in line {line} of {self._file} is not closed on that line, "
            "so its field runs into the following ones."
            + (f" {ESCAPE_ADVICE}" if self._blocks.has_escaped_quotes else "")
        )

    def _note_widths(self, fields: pa.Table) -> None:
        widths = pc.unique(pc.binary_length(fields.columns[-1]))
        self._last_field_widths |= set(widths.to_pylist()) - {0}

    def _without_cut_off_line(self, rows: Rows) -> Rows:
        """Drop the last line if it looks cut off. A missing final newline alone is no proof."""
        if rows.broken and (not len(rows.lines) or rows.broken[-1].line > rows.lines[-1]):
            rows.broken[-1] = rows.broken[-1]._replace(reason=CUT_OFF)
            return rows
        if not len(rows.lines):
            return rows
        above, last = rows.fields[:-1], [column[-1].as_py() for column in rows.fields.columns]
        self._note_widths(above)
        name, widths = self._header.names[-1], self._last_field_widths
        is_regular = name == rows.roles.get("time") or (
            len(widths) == 1 and name in rows.roles.values()
        )
        if is_regular and 0 < len(last[-1].encode()) < min(widths, default=0):
            cut_off = BadRow(int(rows.lines[-1]), CUT_OFF, self._header.separator.join(last))
            return Rows(rows.file, above, rows.roles, rows.lines[:-1], [*rows.broken, cut_off])
        rows.note = f"{rows.file} ends without a line end. Its last line shows no sign of a cut."
        return rows

    def _explain(self, error: pa.ArrowInvalid, held: list[pa.RecordBatch]) -> UserError:
        if "straddl" in str(error):
            line = self._lines_above + self._next_record + sum(map(len, held)) + len(self._misfits)
            return UserError(
                f"A quotation mark near line {line} of {self._file} is not closed, or a row there "
                f"has more than {CHARACTERS_PER_BLOCK:,} characters."
            )
        examples = [
            f"line {record + self._lines_above}: {text[:100]!r}"
            for record, text in islice((m for m in self._misfits if not _is_blank(m[1])), 3)
        ]
        return UserError(
            f"Most lines of {self._file} do not have the {len(self._header.names)} fields of its "
            f"header: {'; '.join(examples) or error}"
            + (f" {ESCAPE_ADVICE}" if self._blocks.has_escaped_quotes else "")
        )


def _is_blank(text: str) -> bool:
    return not text.strip(SEPARATORS + ' "')
