"""JSON Lines, and JSON arrays of objects. DuckDB parses them, a batch at a time.

Every value is read as text, so that a long id keeps its digits and a key may mix types.
"""

import json
import re
import shutil
from collections.abc import Iterator
from tempfile import NamedTemporaryFile
from typing import IO, Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.config import DataConfig
from mtaw.data.engines.engine import literal, local_connection
from mtaw.data.reading.batch_sql import evaluate
from mtaw.data.reading.columns import ProductColumns, could_play_a_role, may_describe_item
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.nested import with_roles
from mtaw.data.reading.rows import BYTES_PER_BATCH, CUT_OFF, MALFORMED, ROWS_PER_BATCH, BadRow, Rows
from mtaw.errors import UserError

MAX_RECORD_CHARACTERS = BYTES_PER_BATCH
CHARACTERS_PER_BLOCK = 2**23
MAX_PARTS = 250_000  # objects and lists in one record, each of which takes DuckDB memory
MAX_DEPTH = 6
MAX_UNUSED_KEYS = 60  # unused keys are read only to detect duplicate rows
MAX_PRODUCT_KEYS = 500


def read_json(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    return with_roles(file, _parsed(file, config), config)


def _parsed(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    with file.open_text(config.encoding) as text:
        is_document = re.match(r"\s*(\[|\{\s*\n)", text.read(1000))
    number = 1
    with file.open_text(config.encoding) as text:
        for records, is_cut in (_elements if is_document else _lines)(file.name, text):
            yield _rows(file.name, records, number + np.arange(len(records)), is_cut, config)
            number += len(records)


def _lines(file: str, text: IO[str]) -> Iterator[tuple[pa.Array, bool]]:
    """Yield each batch of lines, and whether its last line is unterminated."""
    while block := text.read(CHARACTERS_PER_BLOCK):
        block += (rest := text.readline(MAX_RECORD_CHARACTERS))
        if len(rest) == MAX_RECORD_CHARACTERS:
            raise _too_long(file)
        end = "\n" if "\n" in block else "\r"
        lines = pc.split_pattern(pa.array([block]), end).flatten()
        count = len(lines) - block.endswith(end)
        for start in range(0, count, ROWS_PER_BATCH):
            stop = min(start + ROWS_PER_BATCH, count)
            yield lines[start:stop], stop == len(lines)


def _elements(file: str, text: IO[str]) -> Iterator[tuple[pa.Array, bool]]:
    """Yield a JSON document's records in batches. Messages cite their indices as line numbers."""
    with NamedTemporaryFile("w", encoding="utf-8") as plain:
        shutil.copyfileobj(text, plain)
        plain.flush()
        options = f"format = 'auto', maximum_object_size = {MAX_RECORD_CHARACTERS}"
        query = f"SELECT json::VARCHAR FROM read_json_objects({literal(plain.name)}, {options})"
        try:
            with local_connection().cursor() as cursor:
                held, size = [], 0
                for batch in cursor.sql(query).to_arrow_reader(32):  # a record may be long
                    held.append(batch.column(0))
                    if (size := size + batch.nbytes) >= CHARACTERS_PER_BLOCK:
                        yield pa.concat_arrays(held), False
                        held, size = [], 0
                if held:
                    yield pa.concat_arrays(held), False
        except (duckdb.Error, OSError) as error:
            if "maximum_object_size" in str(error):
                raise _too_long(file) from None
            cause = str(error).splitlines()[0].replace(plain.name, file)
            raise UserError(f"{file} is not whole JSON: {cause}") from None


def _rows(
    file: str, records: pa.Array, lines: np.ndarray, is_cut: bool, config: DataConfig
) -> Rows:
    records = pc.ascii_trim_whitespace(records)
    long = records.filter(pc.greater(pc.binary_length(records), MAX_PARTS))
    if any(text.count("{") + text.count("[") > MAX_PARTS for text in long.to_pylist()):
        raise _too_long(file)
    is_sound = np.array(pc.and_(pc.starts_with(records, "{"), pc.ends_with(records, "}")))
    if (shape := _shape(records.filter(is_sound))) is None:
        is_sound &= np.asarray(evaluate("json_valid(record)", {"record": records}))
        shape = _shape(records.filter(is_sound))
    try:
        structure = literal(
            json.dumps(_as_text(json.loads(str(shape))[0], config) or {"(no keys)": "JSON"})
        )
    except RecursionError:
        raise UserError(f"{file} is nested too deeply, from line {lines[0]} on.") from None
    parsed = evaluate(
        f"try(json_transform(record, {structure}))", {"record": records.filter(is_sound)}
    )
    is_sound[is_sound] = np.asarray(parsed.is_valid())
    broken = [
        BadRow(int(lines[at]), CUT_OFF if is_cut and at == len(lines) - 1 else MALFORMED, text)
        for at in np.flatnonzero(~is_sound & (pc.binary_length(records).to_numpy() > 0)).tolist()
        for text in [records[at].as_py()[:200]]
    ]
    fields = pa.Table.from_struct_array(parsed.drop_null()) if is_sound.any() else pa.table({})
    return Rows(file, fields, {}, lines[is_sound], broken)


def _shape(records: pa.Array) -> str | None:
    """The records' combined structure, or None if any is invalid. One array parses much faster."""
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(records)], records), ",")[0].as_py()
    query = local_connection().execute("SELECT try(json_structure(?))", [f"[{joined}]"])
    return query.fetchall()[0][0]


def _as_text(shape: Any, config: DataConfig) -> Any:
    """Prune the structure to the keys that are worth reading, and type them all as text."""
    is_of_products = isinstance(config.columns, ProductColumns)
    unused_keys = iter(range(MAX_PRODUCT_KEYS if is_of_products else MAX_UNUSED_KEYS))

    def pruned(part: Any, path: list[str]) -> Any:
        if isinstance(part, list):
            return [inner] if (inner := pruned(part[0], path)) else None
        if isinstance(part, dict):
            # DuckDB refuses keys that differ only in letter case.
            keys = {key.lower(): key for key in reversed(part) if key and len(path) < MAX_DEPTH}
            members = {key: pruned(part[key], [*path, key]) for key in reversed(keys.values())}
            return {key: member for key, member in members.items() if member}
        is_wanted = (
            could_play_a_role(path, config.columns)
            or {"key", "value"} & {*path}
            or may_describe_item(path[-1], config.attributes)
        )
        return "VARCHAR" if is_wanted or next(unused_keys, None) is not None else None

    return pruned(shape, []) if isinstance(shape, dict) else None


def _too_long(file: str) -> UserError:
    return UserError(
        f"{file} has a line or an object of over {MAX_RECORD_CHARACTERS:,} characters, or "
        f"{MAX_PARTS:,} objects and lists. Save it with an event, or a session, on each line."
    )
