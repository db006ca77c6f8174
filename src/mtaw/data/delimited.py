"""Delimited text to a table of text, with a column for each role."""

import shutil
from itertools import islice
from pathlib import Path

import duckdb

from mtaw.data.config import DataConfig
from mtaw.data.engine import Table, connection, literal, materialize, query, scratch_path
from mtaw.data.header import USUAL_NAMES, Header, find_header
from mtaw.errors import UserError


def read_delimited(path: Path, config: DataConfig) -> tuple[Header, Table, list[int]]:
    """The header, the rows that are not empty, and the numbers of the lines that do not fit it."""
    body = scratch_path(".csv")
    try:
        header = find_header(path, config.columns, config.encoding)
        # DuckDB knows few encodings, and only one kind of line end in a file.
        with path.open(encoding=config.encoding) as text, body.open("w", encoding="utf-8") as copy:
            copy.writelines("\n" for _ in islice(text, header.line))  # keeps the line numbers
            shutil.copyfileobj(text, copy)
        return header, *_read_body(body, header)
    except UnicodeError as error:
        raise UserError(
            f"{path.name} is not plain {config.encoding} text. Unpack it or save it as CSV, or "
            "set data.encoding (for example to utf-16 or cp1252)."
        ) from error
    except LookupError as error:
        raise UserError(f"data.encoding: {error}") from error
    except duckdb.Error as error:
        raise UserError(f"{path.name} cannot be read: {str(error).splitlines()[0]}") from error
    finally:
        body.unlink(missing_ok=True)


def _read_body(path: Path, header: Header) -> tuple[Table, list[int]]:
    types = ", ".join(f"c{column}: 'VARCHAR'" for column in range(len(header.names)))
    roles = ", ".join(
        f"""nullif(trim(c{header.roles[role]}), '') AS "{role}" """
        if role in header.roles
        else f'NULL::VARCHAR AS "{role}"'
        for role in USUAL_NAMES
    )
    connection().execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
    # DuckDB's own detection is off: it misreads titles and footers without a word.
    fields = query(
        f"""SELECT {roles} FROM read_csv({literal(str(path))}, auto_detect = false,
                header = false, columns = {{{types}}}, delim = {literal(header.separator)},
                quote = '"', escape = '"', hive_partitioning = false, store_rejects = true)"""
    )
    rows = materialize(
        query(
            """SELECT row_number() OVER () AS row, * FROM fields
               WHERE coalesce(item, time, session, visitor) NOT NULL""",
            fields=fields,
        )
    )
    rejected = query(
        r"""SELECT line, bool_or(regexp_matches(csv_line, '\S\s*\n\s*\S')) FROM reject_errors
            WHERE regexp_matches(csv_line, '[^\s,;|]') GROUP BY line ORDER BY line"""
    ).fetchall()
    # A row with an unclosed quote would count as one, however many lines it swallowed.
    multiline = rows.filter("contains(concat(item, time, session, visitor), chr(10))").limit(1)
    runaways = [f"line {line}" for line, spans_lines in rejected if spans_lines]
    runaways += [f"data row {row}" for row, *_ in multiline.fetchall()]
    if runaways:
        raise UserError(f"A quotation mark in {runaways[0]} of the log is not closed on its line.")
    return rows, [line for line, _ in rejected]
