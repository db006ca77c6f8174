import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mtaw.data.account import Account
from mtaw.data.config import DataConfig
from mtaw.data.reading.log import read_log
from mtaw.data.reading.published import read_published_split
from mtaw.data.reading.source import fetch_source
from mtaw.data.table import Table

logger = logging.getLogger(__name__)


def locate_clicks(raw_folder: Path, config: DataConfig) -> dict[str, Any]:
    source = fetch_source(config, raw_folder)
    logger.info("Reading %s", source.label)
    return asdict(source)


def read_events(source: dict[str, Any], config: DataConfig) -> tuple[Table, dict[str, Any]]:
    if source["kind"] == "published":
        events = read_published_split(*map(Path, source["files"]))
        return events, Account(len(events)).as_json()
    events, account = read_log(config.path or source["files"][0], config)
    return events, account.as_json()
