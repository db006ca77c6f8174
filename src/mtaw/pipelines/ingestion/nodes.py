import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from mtaw.data.config import DataConfig
from mtaw.data.engine import Table
from mtaw.data.funnel import account_of
from mtaw.data.log import read_log
from mtaw.data.published import read_published_split
from mtaw.data.source import fetch_source

logger = logging.getLogger(__name__)


def locate_clicks(raw_folder: Path, config: DataConfig) -> dict[str, Any]:
    source = fetch_source(config, raw_folder)
    logger.info("Reading %s", source.label)
    return asdict(source)


def read_events(source: dict[str, Any], config: DataConfig) -> tuple[Table, pd.DataFrame]:
    files = [Path(file) for file in source["files"]]
    if source["kind"] == "published":
        return read_published_split(*files), account_of([])
    return read_log(files[0], config)
