"""Read Parquet files. Messages cite a row's number as its line."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.data.config import DataConfig
from mtaw.data.reading.files import LogFile
from mtaw.data.reading.nested import with_roles
from mtaw.data.reading.rows import BYTES_PER_BATCH, ROWS_PER_BATCH, Rows

PROBED_ROWS = 64


def read_parquet(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    return with_roles(file, batches(file), config)


def batches(file: LogFile) -> Iterator[Rows]:
    with file.open_seekable() as stream:
        parquet = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        # pandas saves its index, which would make every duplicate row look unique.
        names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_")]
        line = 1
        for batch in parquet.iter_batches(_batch_size(parquet), columns=names, use_threads=False):
            yield Rows(file.name, pa.table(batch), {}, np.arange(line, line + len(batch)))
            line += len(batch)


def _batch_size(parquet: pq.ParquetFile) -> int:
    """Rows per batch. Metadata gives only encoded sizes, so a few rows are decoded to measure."""
    count, groups = parquet.metadata.num_rows, range(parquet.num_row_groups)
    row_bytes = sum(parquet.metadata.row_group(n).total_byte_size for n in groups) // max(1, count)
    if count > 4 * PROBED_ROWS:
        row_bytes = max(row_bytes, next(parquet.iter_batches(PROBED_ROWS)).nbytes // PROBED_ROWS)
    return max(1, min(ROWS_PER_BATCH, BYTES_PER_BATCH // max(1, row_bytes)))
