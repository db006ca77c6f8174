import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mtaw.data.account import Account
from mtaw.data.config import DataConfig
from mtaw.data.reading.log import read_log
from mtaw.data.reading.published import read_published_split
from mtaw.data.reading.source import fetch_source
from mtaw.data.table import Table

logger = logging.getLogger(__name__)


def locate_clicks(raw_log: str, raw_folder: Path, config: DataConfig) -> dict[str, Any]:
    """`raw_log` is the location of the catalog's log, or empty if the parameters name the log."""
    source = fetch_source(replace(config, path=raw_log or config.path), raw_folder)
    if raw_log and source.kind == "log":
        source = replace(source, files=[raw_log], label="the catalog's raw_log")
    logger.info("Reading %s", source.label)
    return asdict(source)


def read_events(source: dict[str, Any], config: DataConfig) -> tuple[Table, dict[str, Any]]:
    if source["kind"] == "published":
        events = read_published_split(*map(Path, source["files"]))
        return events, Account(len(events)).as_json()
    events, account = read_log(config.path or source["files"][0], config)
    return events, account.as_json()
