"""One ranked list for each session of a log, streamed to a file."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv as pa_csv
import pyarrow.parquet as pq
from tqdm import tqdm

from mtaw.data.preparation.open_sessions import OpenSession
from mtaw.errors import UserError
from mtaw.serving.config import MAX_SESSION_CLICKS, RecommendConfig
from mtaw.serving.events import Event
from mtaw.serving.item_lists import allow_and_block
from mtaw.serving.recommender import Recommender

ITEMS_PER_CHUNK = 400_000
MAX_SESSIONS_PER_CHUNK = 10_000
LISTS = {"items": pa.string(), "scores": pa.float32(), "unknown_items": pa.string()}
# Cells that a spreadsheet would run as formulas get a leading apostrophe. So do those that already
# start with one, so that the escaping can be undone.
NEEDS_MARKING = re.compile(r"(?!-\d+$)\s*[=+\-@']")


def write_recommendations(
    recommender: Recommender,
    sessions: Iterator[OpenSession],
    count: int,
    config: RecommendConfig,
    path: Path,
) -> dict[str, Any]:
    """Write each session's list, and return counts of the sessions, unknown items and fallbacks."""
    allow, block = allow_and_block(recommender, config)
    filters: dict[str, Any] = {"allow": allow, "block": block, "where": config.where}
    if not recommender.recommend([[]], 1, **filters)[0]:
        raise UserError("The filters (allow, block and where) leave no item to recommend.")
    filters |= {"at_most": config.at_most, "exclude_seen": config.exclude_seen}
    is_csv = config.format == "csv"
    schema = pa.schema(
        {"session": pa.string(), "visitor": pa.string(), "last_click": pa.timestamp("us")}
        | {name: pa.string() if is_csv else pa.list_(kind) for name, kind in LISTS.items()}
        | {"is_fallback": pa.bool_()}
    )
    size, tally = min(MAX_SESSIONS_PER_CHUNK, ITEMS_PER_CHUNK // config.k), Counter[str]()
    with (
        (pa_csv.CSVWriter if is_csv else pq.ParquetWriter)(str(path), schema) as writer,
        tqdm(total=count, unit=" sessions", mininterval=0.5 if sys.stderr.isatty() else 30) as bar,
    ):
        while chunk := list(islice(sessions, size)):
            histories = [session.history for session in chunk]
            clicks = map(_latest_events, chunk)
            lists = recommender.recommend(clicks, config.k, histories=histories, **filters)
            rows = [
                session._asdict()
                | {"items": [item for item, _ in pairs], "scores": [score for _, score in pairs]}
                | {"unknown_items": pairs.unknown_items, "is_fallback": pairs.is_fallback}
                for session, pairs in zip(chunk, lists, strict=True)
            ]
            writer.write(
                pa.Table.from_pylist(list(map(_for_csv, rows)) if is_csv else rows, schema)
            )
            tally.update(
                sessions=len(lists),
                with_unknown_items=sum(bool(pairs.unknown_items) for pairs in lists),
                given_popular_items=sum(pairs.is_fallback for pairs in lists),
            )
            bar.update(len(chunk))
    if not tally:
        raise UserError("No session is left to recommend for. row_account.json may say why.")
    return dict(tally) | {"unknown_in_lists": recommender.unknown([*(allow or []), *(block or [])])}


def _latest_events(session: OpenSession) -> list[Event]:
    pairs = zip(session.items, session.types, strict=True)
    return [Event(item, type=kind) for item, kind in pairs][-MAX_SESSION_CLICKS:]


def _for_csv(row: dict[str, Any]) -> dict[str, Any]:
    """Write lists as JSON, so that item ids stay exact and cannot be taken for formulas."""
    marked = {n: f"'{row[n]}" for n in ("session", "visitor") if NEEDS_MARKING.match(row[n] or "")}
    return row | marked | {name: json.dumps(row[name], ensure_ascii=False) for name in LISTS}
