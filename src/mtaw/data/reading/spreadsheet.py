"""Excel workbooks. Every sheet that has a log's header is read."""

import io
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

import numpy as np

from mtaw.data.config import DataConfig
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.header import SEARCHED_LINES, Header, find_header
from mtaw.data.reading.rows import ROWS_PER_BATCH, Rows, text_table
from mtaw.errors import UserError

EXACT_DIGITS = 15  # of a number in a spreadsheet


def read_spreadsheet(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    import openpyxl  # slow to import

    with file.open() as stream:
        content = io.BytesIO(stream.read())
    try:
        sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
    except KeyError as error:  # some other zip archive
        raise UserError(f"{file.name} is not an Excel workbook: {error}") from error
    refusals = []
    for sheet in sheets:
        name = f"sheet {sheet.title!r} of {file.name}" if len(sheets) > 1 else file.name
        sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
        rows = ([*map(_text, cells)] for cells in sheet.iter_rows())
        top = list(islice(rows, 2 * SEARCHED_LINES))
        try:
            header = find_header(name, {"": top or [[]]}, config)
        except UserError as refusal:
            refusals.append(refusal)
        else:
            yield from _batches(name, header, chain(top[header.lines :], rows))
    if len(refusals) == len(sheets):
        raise UserError("\n".join(map(str, refusals[:5])))


def _batches(name: str, header: Header, rows: Iterator[list[Any]]) -> Iterator[Rows]:
    width, line = len(header.names), header.lines + 1
    while batch := [(row + [""] * width)[:width] for row in islice(rows, ROWS_PER_BATCH)]:
        lines = np.arange(line, line + len(batch))
        yield Rows(name, text_table(header.names, batch), header.roles, lines)
        line += len(batch)


def _text(cell: Any) -> str:
    """The cell as it would stand in a CSV."""
    value = cell.value
    if value is None or cell.data_type == "e":  # an error, such as #N/A
        return ""
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, int | float) and abs(value) >= 10**EXACT_DIGITS:
        return f"{value:.{EXACT_DIGITS}E}"  # its last digits are lost, and this says so
    if isinstance(value, int | float) and value == int(value):
        shown = cell.number_format  # 000 shows 7 as 007
        return str(int(value)).zfill(len(shown) if not shown.strip("0") else 0)
    return str(value).strip()
