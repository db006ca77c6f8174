"""Which reader a file needs, by its first bytes and its name."""

import pickle
import re
from collections.abc import Callable, Iterator

from mtaw.data.config import DataConfig
from mtaw.data.reading.delimited import read_delimited
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.json_records import read_json
from mtaw.data.reading.parquet import read_parquet
from mtaw.data.reading.rows import Rows
from mtaw.data.reading.snapshot import read_snapshot
from mtaw.data.reading.spreadsheet import read_spreadsheet
from mtaw.errors import UserError

OTHER_FORMATS = {
    rb"ARROW1|FEA1|\xff{4}": "a Feather or Arrow file",
    rb"ORC[^ -~]|ORC\n": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"SQLite format 3": "an SQLite database",
    rb".{8}DUCK": "a DuckDB database",
    rb"\x89HDF": "an HDF5 file",
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook (xls), or one with a password",
    rb"%PDF-": "a PDF document",
    rb"\s*<(\?xml|!(?i:doctype)|html)": "an XML or HTML document",
    rb"\xfd7zXZ\x00": "compressed with xz",
    rb"\x04\x22\x4d\x18": "compressed with LZ4",
    rb"\xff\x06\x00\x00sNaPpY": "compressed with Snappy",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb".{257}ustar": "a tar archive",
    rb"PK\x03\x04": "a zip archive or a workbook (such as ods) whose name is not .zip or .xlsx",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh\d1AY": "compressed, but not named .gz, .zst or .bz2",
}
_OTHER_FORMAT = re.compile(
    b"|".join(b"(?P<f%d>%b)" % pair for pair in enumerate(OTHER_FORMATS)), re.S
)


def reader_for(file: LogFile) -> Callable[[LogFile, DataConfig], Iterator[Rows]]:
    if file.is_event_log:
        return read_snapshot
    start = file.start
    if start.startswith(b"PAR1"):
        return read_parquet
    if start.startswith(b"PK\x03\x04") and file.suffix in (".xlsx", ".xlsm"):
        return read_spreadsheet
    if start.startswith(pickle.PROTO):
        raise UserError(
            f"{file.name} is a pickle. Set data.path to the folder of its published split, "
            "on this machine: test.txt beside all_train_seq.txt or train.txt."
        )
    if found := _OTHER_FORMAT.match(start):
        kind = list(OTHER_FORMATS.values())[int(str(found.lastgroup)[1:])]
        raise UserError(
            f"{file.name} is {kind}, which mtaw does not read. Give CSV, Parquet, JSON or xlsx, "
            "plain or as .gz, .zst, .bz2 or .zip."
        )
    is_json = re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{", start)
    return (
        read_json if is_json or {"json", "jsonl", "ndjson"} & {*file.extensions} else read_delimited
    )
