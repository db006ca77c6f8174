"""A catalogue from the item attributes that stand in a log's own rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.account import Account
from mtaw.data.catalogue import ITEM, Catalogue
from mtaw.data.config import DataConfig
from mtaw.data.reading.attributes import as_text_table, typed
from mtaw.data.reading.file_reader import ROWS_PER_FILE, pieces
from mtaw.data.reading.locations import find_logs
from mtaw.data.table import Table

LEAST_CONSTANT_SHARE = 0.8  # of the items must have the same value in their first and last rows
PRICE_DRIFT = 0.5  # a number that changes by less than this share counts as the same


def gather_attributes(
    location: str, events: Table, names: list[str], config: DataConfig, saved: Catalogue | None
) -> tuple[Catalogue, Catalogue, Account]:
    """The values in each item's latest row, those in its earliest row, and an account.

    `names` are the columns to consider. The result includes the items of `saved`, a model's own.
    """
    ends = _first_and_last_rows(events)
    both = [ends["first_row"].to_numpy(), ends["last_row"].to_numpy()]
    wanted, ids = np.concatenate(both), pa.concat_arrays([ends[ITEM].combine_chunks()] * 2)
    rows, places = np.unique(wanted, return_inverse=True)
    texts = _rows_of_log(location, rows, names, config).take(places).set_column(0, ITEM, ids)
    # Typed together, so that both have the same separators and decimal marks.
    whole = typed(texts, config.attributes, saved, Account(0, quiet=True))
    first, latest = whole.table[: len(ends)], whole.table[len(ends) :]

    account, kinds = Account(len(ends)), whole.kinds
    if saved is None:
        again = both[0] != both[1]
        pairs = {name: (first[name].filter(again), latest[name].filter(again)) for name in kinds}
        if varying := [name for name in kinds if not _is_constant(*pairs[name])]:
            account.note(f"The log's columns {varying} vary within an item, so they are not used.")
        kinds = {name: kind for name, kind in kinds.items() if name not in varying}
    if not kinds:
        return Catalogue(), Catalogue(), replace(account, left=0)
    listed = ", ".join(f"{name} ({kind})" for name, kind in kinds.items())
    account.note(f"Item attributes from the log's own rows (data.attributes): {listed}.")
    first, latest = first.select([ITEM, *kinds]), latest.select([ITEM, *kinds])
    if saved:
        first, latest = _merged(saved.table, first), _merged(latest, saved.table)
    return Catalogue(latest, kinds, from_log=True), Catalogue(first, kinds, from_log=True), account


def _first_and_last_rows(events: Table) -> pa.Table:
    """Each item's earliest and latest `row` in time, sorted by item. A test log is left out."""
    events = events.where("split = 'train'") if "split" in events.columns else events
    spans = Table(f"SELECT item, min(time) AS low, max(time) AS high FROM {events} GROUP BY item")
    ends = Table(
        f"""SELECT item, min(if(time = low, row, NULL)) AS first_row,
                   max(if(time = high, row, NULL)) AS last_row
            FROM {events} JOIN {spans} USING (item) GROUP BY item"""
    )
    return ends.materialize().local().to_arrow_table().sort_by(ITEM)


def _rows_of_log(location: str, rows: np.ndarray, names: list[str], config: DataConfig) -> pa.Table:
    """Read the log again, and keep only these columns of these sorted rows, as text."""
    files, parts = find_logs(location, config.test_path)[0], []
    spellings: dict[str, str] = {}
    for number in np.unique(rows // ROWS_PER_FILE).tolist():
        for _, start, batch in pieces(number, files[number], config):
            places = rows[slice(*rows.searchsorted([start, start + len(batch.lines)]))] - start
            present = [at for at, name in enumerate(batch.fields.column_names) if name in names]
            fields = batch.fields.take(places).select(present) if present else pa.table({})
            parts.append(as_text_table(pa.nulls(len(places)), fields, spellings))
    return pa.concat_tables(parts, promote_options="default")


def _is_constant(first: pa.ChunkedArray, last: pa.ChunkedArray) -> bool:
    if pa.types.is_list(first.type):
        first, last = pc.binary_join(first, "/"), pc.binary_join(last, "/")
    if pa.types.is_floating(first.type):
        change = pc.abs(pc.subtract(first, last))
        is_same = pc.less_equal(change, pc.multiply(pc.abs(first), PRICE_DRIFT))
    else:
        is_same = pc.equal(first, last)
    share = pc.mean(is_same).as_py()
    return share is None or share >= LEAST_CONSTANT_SHARE


def _merged(preferred: pa.Table, other: pa.Table) -> pa.Table:
    is_new = pc.invert(pc.is_in(other[ITEM], preferred[ITEM].combine_chunks()))
    both = pa.concat_tables([preferred, other.filter(is_new)], promote_options="default")
    return both.sort_by(ITEM).combine_chunks()
