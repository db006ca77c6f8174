"""Parquet files. A row's number stands for its line."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.data.config import DataConfig
from mtaw.data.reading.columns import find_roles, require_roles
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.rows import ROWS_PER_BATCH, Rows


def read_parquet(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    with file.open() as stream:
        # Parquet is read from its end, which a stream that is being unpacked cannot seek.
        source = stream if stream.seekable() and not file.member else pa.py_buffer(stream.read())
        parquet = pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
        # pandas saves its index, which would make every duplicate row look unique.
        names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_")]
        line = 1
        for batch in parquet.iter_batches(ROWS_PER_BATCH, columns=names):
            fields = pa.table(batch).flatten()
            roles = find_roles(fields.column_names, config.columns)
            require_roles(file.name, fields.column_names, roles, config.columns)
            yield Rows(file.name, fields, roles, np.arange(line, line + len(fields)))
            line += len(fields)
