import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mtaw.artifacts.folder import saved_catalogue
from mtaw.data.account import Account, explain
from mtaw.data.catalogue import Catalogue
from mtaw.data.config import DataConfig
from mtaw.data.reading.catalogue import compare_with_log, read_catalogue
from mtaw.data.reading.log import read_log
from mtaw.data.reading.log_attributes import gather_attributes
from mtaw.data.reading.published import read_published_split
from mtaw.data.reading.source import fetch_source
from mtaw.data.table import Table

logger = logging.getLogger(__name__)

Json = dict[str, Any]


def locate_clicks(raw_log: str, raw_folder: Path, config: DataConfig) -> Json:
    """`raw_log` is the location of the catalog's log, or empty if the parameters name the log."""
    source = fetch_source(replace(config, path=raw_log or config.path), raw_folder)
    if raw_log and source.kind == "log":
        source = replace(source, files=[raw_log], label="the catalog's raw_log")
    logger.info("Reading %s", source.label)
    return asdict(source)


def read_events(source: Json, config: DataConfig) -> tuple[Table, Json]:
    if source["kind"] == "published":
        events = read_published_split(*map(Path, source["files"]))
        return events, Account(len(events)).as_json()
    events, account = read_log(config.path or source["files"][0], config)
    return events, account.as_json()


def read_products(
    raw_catalogue: str,
    source: Json,
    events: Table,
    reading: Json,
    config: DataConfig,
    saved: Catalogue | None = None,
) -> tuple[Catalogue, Catalogue, Json]:
    """The catalogue, the one that evaluation may see, and the account of reading them.

    `saved` is the catalogue of a trained model. It stays in use unless a new table is given.
    """
    latest = first = saved or Catalogue()
    account = Account(0)
    may_gather = config.attributes.from_log and (saved is None or saved.from_log)
    if location := raw_catalogue or config.catalogue or source["products"]:
        latest, account = read_catalogue(location, config, saved)
        is_unrelated = saved is None or (saved and {*saved.item_ids}.isdisjoint(latest.item_ids))
        compare_with_log(first := latest, events, account, must_match=bool(is_unrelated))
    elif may_gather and (names := reading["item_columns"]):
        log = config.path or source["files"][0]
        latest, first, account = gather_attributes(log, events, names, config, saved)
    return latest, first, explain(events, account.as_json()) | {"kinds": latest.kinds}


def read_changed_products(
    raw_catalogue: str, source: Json, events: Table, reading: Json, config: DataConfig, folder: str
) -> tuple[Catalogue, Catalogue, Json]:
    """The same, for the model in `folder`."""
    saved = saved_catalogue(Path(folder))
    return read_products(raw_catalogue, source, events, reading, config, saved)
