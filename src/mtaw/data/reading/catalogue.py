"""Read a product table, with the readers and the care for ids that a log gets."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.credentials import without_credentials
from mtaw.data.account import Account, Removal
from mtaw.data.catalogue import ITEM, Catalogue
from mtaw.data.config import DataConfig
from mtaw.data.reading import fields
from mtaw.data.reading.attributes import as_text_table, typed
from mtaw.data.reading.columns import ProductColumns
from mtaw.data.reading.events import EMPTY, LONG_ID, ROUNDED_ID, first_reasons, role_column
from mtaw.data.reading.file_reader import explained, with_partitions
from mtaw.data.reading.files import LogFile, require_encoding
from mtaw.data.reading.formats import reader_for
from mtaw.data.reading.locations import find_files
from mtaw.data.reading.rows import Rows
from mtaw.data.reading.tally import EXAMPLES_PER_REASON, Tally
from mtaw.data.table import Table
from mtaw.errors import UserError

NO_ID = "rows with no id"
REPEATED = "rows whose id comes again in a later row"
LEAST_MATCHING_SHARE = 0.05  # of the log's items or of the products, whichever are fewer

_Batch = tuple[Rows, pa.Table]  # the kept rows' places, and their values as text


def read_catalogue(
    location: str, config: DataConfig, like: Catalogue | None = None
) -> tuple[Catalogue, Account]:
    """The products in a file, a folder or a glob, and an account of the rows that gave none.

    `like` is the catalogue of a trained model, whose columns and kinds the result then has.
    """
    require_encoding(config.attributes.encoding or config.encoding, "data.attributes.encoding")
    files, skipped = find_files(location, "data.catalogue")
    tally, batches = Tally(), []
    names: dict[str, str] = {}
    for file in files:
        of_file, tally_of_file = _read_somehow(file, _settings_to_try(config, like), names)
        tally_of_file.refuse_if_often_unreadable(file.name, config.max_unreadable_share)
        tally.add(tally_of_file)
        batches += of_file
    shown = without_credentials(location).rpartition("/")[2]
    if not tally.events:
        raise UserError(f"The product table {shown} is empty, or has no row with an id.")

    account, id_column = Account(tally.rows), batches[0][0].roles["item"]
    account.note(f"Read {tally.rows:,} rows of products from {shown}, with ids in {id_column!r}.")
    if skipped:
        account.note(
            f"Files not taken for product tables: {len(skipped):,}, such as {skipped[:5]}."
        )
    for reason, count in tally.dropped.items():
        account.record(Removal(reason, count, tally.examples[reason]))
    catalogue = typed(_last_row_of_each(batches, account), config.attributes, like, account)
    return replace(catalogue, id_column=id_column), account


def _settings_to_try(config: DataConfig, like: Catalogue | None) -> list[DataConfig]:
    """A table is seldom saved as the log is, so the log's file settings are the second choice."""
    own = config.attributes
    ids = [own.item, like.id_column if like else None, config.columns.item]
    id_names = [own.item] if own.item and like is None else [*filter(None, ids), None]
    encodings = [own.encoding] if own.encoding else ["utf-8", config.encoding]
    dialects = [(None, None), (config.separator, config.escape)]
    return [
        DataConfig(columns=ProductColumns(name), encoding=encoding, separator=mark, escape=escape)
        for name, encoding, (mark, escape) in dict.fromkeys(product(id_names, encodings, dialects))
    ]


def _read_somehow(
    file: LogFile, settings: list[DataConfig], names: dict[str, str]
) -> tuple[list[_Batch], Tally]:
    refusals: dict[object, UserError] = {}
    for config in settings:
        try:
            tally = Tally()
            return [_kept(rows, tally, names) for rows in _rows(file, config)], tally
        except UserError as refusal:
            refusals.setdefault((config.columns, config.encoding), refusal)
    raise refusals.popitem()[1]  # the last name and encoding, with the detected separator


def _rows(file: LogFile, config: DataConfig) -> Iterator[Rows]:
    with explained(file, config, "data.attributes.encoding"):
        for rows in reader_for(file)(file, config):
            yield with_partitions(rows, file, {*file.partitions})


def _kept(rows: Rows, tally: Tally, names: dict[str, str]) -> _Batch:
    ids = role_column(rows, "item", np.zeros(len(rows.lines), dtype=int))
    others = [at for at, n in enumerate(rows.fields.column_names) if n != rows.roles.get("item")]
    texts = as_text_table(ids, rows.fields.select(others), names)
    reasons = {
        EMPTY: np.all([column.is_null().to_numpy() for column in texts.columns], axis=0),
        NO_ID: np.asarray(ids.is_null()),
        ROUNDED_ID: fields.is_rounded(ids),
        LONG_ID: fields.is_too_long(ids),
    }
    is_kept, dropped = first_reasons(reasons)
    tally.add(Tally.of(rows, dropped))
    return replace(rows, fields=pa.table({}), lines=rows.lines[is_kept]), texts.filter(is_kept)


def _last_row_of_each(batches: list[_Batch], account: Account) -> pa.Table:
    """The table sorted by id. Of the rows that share one, the last stays."""
    table = pa.concat_tables([texts for _, texts in batches], promote_options="default")
    ids = table[ITEM].combine_chunks()
    order = pc.sort_indices(ids).to_numpy()  # stable
    in_order = ids.take(order)
    is_last = np.r_[pc.not_equal(in_order[:-1], in_order[1:]), True]
    if len(repeated := np.sort(order[~is_last])):
        starts, examples = np.cumsum([0, *(len(texts) for _, texts in batches)]), []
        for place in repeated[:EXAMPLES_PER_REASON].tolist():
            rows = batches[number := starts.searchsorted(place, "right") - 1][0]
            line = rows.lines[place - starts[number]]
            examples.append(f"{rows.file}, line {line}: {ids[place].as_py()[:200]!r}")
        account.record(Removal(REPEATED, len(repeated), examples))
    return table.take(order[is_last])


def compare_with_log(
    catalogue: Catalogue, events: Table, account: Account, *, must_match: bool
) -> None:
    """Note how far the table covers the log. If it hardly does, its ids are of another kind."""
    items = Table(f"SELECT DISTINCT item FROM {events}").materialize()
    clicked = items.local().order("item").to_arrow_table()[ITEM]
    lacking = clicked.filter(pc.invert(pc.is_in(clicked, catalogue.table[ITEM].combine_chunks())))
    shared, examples = len(clicked) - len(lacking), lacking[:3].to_pylist()
    if must_match and shared < LEAST_MATCHING_SHARE * min(len(clicked), len(catalogue)):
        raise UserError(
            f"Only {shared:,} of the log's {len(clicked):,} items are in the product table. The "
            f"log has ids such as {examples}, and the table's column {catalogue.id_column!r} has "
            f"{catalogue.table[ITEM][:3].to_pylist()}. If another of its columns has the log's "
            "ids, name it with --params data.attributes.item:<name>."
        )
    account.note(
        f"The product table lacks {len(lacking):,} of the log's {len(clicked):,} items"
        + (f", such as {examples}" if examples else "")
        + f". Of its {len(catalogue):,} products, {len(catalogue) - shared:,} have no click."
    )
