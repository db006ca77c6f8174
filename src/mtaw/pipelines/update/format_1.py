"""What an update needs of a format 1 folder, which kept filtered sessions in place of events."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mtaw.arrays import read_arrays
from mtaw.artifacts.folder import ModelFolder
from mtaw.artifacts.manifest import SESSIONS, read_item_ids
from mtaw.data.engines.engine import scratch_path
from mtaw.data.examples import Examples
from mtaw.data.preparation.history import COLUMNS
from mtaw.data.table import Table
from mtaw.data.units import DAY
from mtaw.evaluation.predictability import predictability
from mtaw.evaluation.ranking import top_items
from mtaw.evaluation.results import baselines

MICROSECOND = 1000
OWNER = "format-1-"  # the prefix of the ids made up for its sessions, which had none


def history_of(folder: Path, learnt_until: int, days: int) -> Table:
    """Build a history from the saved sessions. The training ones have no dates, so they are spread
    over half a window and age out of it gradually. A session's clicks are a microsecond apart.
    """
    learnt, held_out, example_dates = _read_sessions(folder)
    (old, old_items), (new, new_items) = learnt.session_clicks(), held_out.session_clicks()
    spacing = days * DAY // 2 // (old[-1] + 1)
    dates = np.concatenate(
        [
            learnt_until - spacing * np.arange(old[-1], -1, -1),
            example_dates[np.unique(held_out.sessions, return_index=True)[1]],
        ]
    )
    sessions = np.concatenate([old, new + old[-1] + 1])
    rows = np.arange(len(sessions))
    clicks_left = np.searchsorted(sessions, sessions, side="right") - 1 - rows
    clicks = {
        "number": sessions,
        "item": pa.array(read_item_ids(folder)).take(np.concatenate([old_items, new_items])),
        "time": dates[sessions] - MICROSECOND * clicks_left,
        "log_row": rows,
    }
    pq.write_table(pa.table(clicks), path := scratch_path(".parquet"))
    owner = f"'{OWNER}' || CAST(number AS STRING)"
    return Table(
        f"""SELECT {COLUMNS} FROM (
                SELECT *, {owner} AS session, {owner} AS visitor, CAST(NULL AS STRING) AS event,
                       CAST(NULL AS DOUBLE) AS sequence, CAST(0 AS BIGINT) AS log_start
                FROM {Table.read(path)})"""
    )


def without_superseded(history: Table, given: Table, learnt_until: int) -> Table:
    """Drop each held-out format 1 session that the given log also contains.

    Such a session has no id, so it is matched by its last time and its first item.
    """
    is_held_out = f"coalesce(session, '') LIKE '{OWNER}%' AND time > {learnt_until}"
    held_out = Table(
        f"""SELECT session, max(time) AS time, min_by(item, log_row) AS item
            FROM {history} WHERE {is_held_out} GROUP BY session"""
    )
    logged = Table(f"SELECT coalesce(session, visitor) AS owner, item, time FROM {given}")
    same_date = Table(
        f"""SELECT session, owner, item
            FROM {held_out} JOIN (SELECT owner, time FROM {logged}) USING (time)"""
    )
    superseded = Table(f"SELECT session FROM {same_date} SEMI JOIN {logged} USING (owner, item)")
    return Table(f"SELECT * FROM {history} ANTI JOIN {superseded} USING (session)")


def predictability_of(saved: ModelFolder) -> dict[str, Any]:
    """Measure `predictability` on the folder's held-out sessions.

    Those were saved without their unknown items, so half are assumed to have a known item.
    """
    held_out = _read_sessions(saved.path)[1].thinned(20_000)
    held_out = replace(held_out, are_moves=True)
    models = saved.load_model(), baselines(saved.item_clicks)["popular"]
    lists = [top_items(model, held_out) for model in models]
    figures = predictability(held_out, len(saved.item_ids), *lists)
    return figures | {"sessions_with_known_items": figures["sessions"] // 2}


def _read_sessions(folder: Path) -> tuple[Examples, Examples, np.ndarray]:
    """The learnt and the held-out examples, and the date of each held-out example's session."""
    arrays, _ = read_arrays(folder / SESSIONS)
    learnt, held_out = (
        Examples.from_arrays({n: arrays[f"{part}.{n}"] for n in ("clicks", "ends", "lengths")})
        for part in ("learnt", "held_out")
    )
    return learnt, held_out, arrays["held_out.dates"]
