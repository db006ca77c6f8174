"""Excel workbooks. Every sheet that has a log's header is read."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from itertools import islice
from typing import Any

import numpy as np

from mtaw.data.config import DataConfig
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.header import SEARCHED_LINES, Header, find_header
from mtaw.data.reading.rows import Rows, text_table
from mtaw.errors import UserError

EXACT_DIGITS = 15  # a spreadsheet rounds numbers with more digits
MAX_ROWS = 2**20  # Excel's own limit
MAX_SHARED_TEXT_BYTES = 2**28  # that part of a workbook is held in memory
CELLS_PER_PIECE = 5000  # each may hold 32,767 characters


def read_spreadsheet(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    import openpyxl  # slow to import

    with file.open_seekable() as stream:
        parts = zipfile.ZipFile(stream).infolist()
        if (
            sum(p.file_size for p in parts if "worksheets/" not in p.filename)
            > MAX_SHARED_TEXT_BYTES
        ):
            raise UserError(f"{file.name} has too much text for a workbook. Save it as CSV.")
        try:
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        except KeyError as error:  # some other zip archive
            raise UserError(f"{file.name} is not an Excel workbook: {error}") from error
        refusals = []
        for sheet in sheets:
            name = f"sheet {sheet.title!r} of {file.name}" if len(sheets) > 1 else file.name
            sheet.reset_dimensions()  # some programs save wrong ones, which would lose rows
            top = [[*map(_text, cells)] for cells in islice(sheet.iter_rows(), 2 * SEARCHED_LINES)]
            try:
                header = find_header(replace(file, name=name), {"": top or [[]]}, config)
            except UserError as refusal:
                refusals.append(refusal)
            else:
                yield from _pieces(name, header, sheet)
    if len(refusals) == len(sheets):
        raise UserError("\n".join(map(str, refusals[:5])))


def _pieces(name: str, header: Header, sheet: Any) -> Iterator[Rows]:
    def filled_rows() -> Iterator[tuple[int, list[Any]]]:
        previous, first = None, header.lines + 1
        for line, cells in enumerate(sheet.iter_rows(first, max_col=len(header.names)), first):
            if line > MAX_ROWS:
                raise UserError(
                    f"{name} has a row beyond {MAX_ROWS:,}, which no workbook may have."
                )
            if cells is not previous:  # openpyxl yields one shared object for all missing rows
                yield line, [*map(_text, previous := cells)]

    rows = filled_rows()
    while piece := list(islice(rows, CELLS_PER_PIECE // len(header.names) + 1)):
        lines, cells = zip(*piece, strict=True)
        yield Rows(name, text_table(header.names, list(cells)), header.roles, np.array(lines))


def _text(cell: Any) -> str:
    """The cell's value as a CSV export would write it."""
    value = cell.value
    if value is None or cell.data_type == "e":  # an error, such as #N/A
        return ""
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, int | float) and abs(value) >= 10**EXACT_DIGITS:
        return f"{value:.{EXACT_DIGITS}E}"  # the exponent marks the number as rounded
    if isinstance(value, int | float) and value == int(value):
        shown = cell.number_format  # the format 000 shows 7 as 007
        return str(int(value)).zfill(len(shown) if not shown.strip("0") else 0)
    return str(value).strip()
