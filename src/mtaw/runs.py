"""The versions of a named run: which one to read, and which one to write.

A version keeps its files in `data/<layer>/<run name>/<version>/`. Its `run.json`, in the
reporting layer, says what it was made from and whether it finished. A finished version is never
written again.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from mtaw.errors import UserError
from mtaw.files import atomic_write

FORMAT_VERSION = 1
REPORTING_LAYER = "08_reporting"
RECORD_FILE = "run.json"
# The kinds of run, by the name of their pipeline, and the dataset that each writes last.
FINAL_DATASETS = {
    "training": "recommender",
    "update": "recommender",
    "recommend": "recommendations_summary",
    "experiments": "study_report",
    "tuning": "tuned_parameters",
}


def kind_of_run(pipeline_names: list[str] | None) -> str:
    kinds = {name if name in FINAL_DATASETS else "training" for name in pipeline_names or [""]}
    if len(kinds) > 1:
        raise UserError(
            f"The pipelines {' and '.join(sorted(kinds))} each need a command of their own."
        )
    return kinds.pop()


@dataclass(frozen=True)
class OpenVersion:
    """A version that this process alone may write, until it is closed or the process dies."""

    folder: Path
    resumed: bool
    lock: BaseFileLock

    def close(self, *, finished: bool) -> None:
        if finished:
            _write_record(self.folder, _read_record(self.folder) | {"finished": True})
        self.lock.release()


class RunVersions:
    def __init__(self, data_folder: Path, name: str) -> None:
        self._folder = data_folder / REPORTING_LAYER / name

    def latest_finished(self, *kinds: str) -> str | None:
        records = ((folder.name, _read_record(folder)) for folder in self._latest_first())
        return next((v for v, r in records if r["finished"] and r["kind"] in kinds), None)

    def to_read(self, *kinds: str) -> str | None:
        """The latest finished version of these kinds or, if there is none, the latest of any."""
        return self.latest_finished(*kinds) or next((f.name for f in self._latest_first()), None)

    def open(self, kind: str, fingerprint: str, parameters: dict[str, Any]) -> OpenVersion:
        """Take up an unfinished version with this fingerprint, or start a new one."""
        for folder in self._latest_first():
            if _is_resumable(folder, fingerprint) and (lock := _try_lock(folder)):
                if _is_resumable(folder, fingerprint):  # its owner may just have finished it
                    return OpenVersion(folder, resumed=True, lock=lock)
                lock.release()
        folder = self._folder / datetime.now(UTC).strftime("%Y-%m-%dT%H.%M.%S.%fZ")
        folder.mkdir(parents=True)
        lock = _try_lock(folder)
        assert lock, "no other run sees a folder until it has a record"
        record = {"format_version": FORMAT_VERSION, "finished": False, "fingerprint": fingerprint}
        _write_record(folder, record | {"kind": kind, "parameters": parameters})
        return OpenVersion(folder, resumed=False, lock=lock)

    def _latest_first(self) -> list[Path]:
        return sorted((path.parent for path in self._folder.glob(f"*/{RECORD_FILE}")), reverse=True)


def _is_resumable(folder: Path, fingerprint: str) -> bool:
    record = _read_record(folder)
    return not record["finished"] and record["fingerprint"] == fingerprint


def _try_lock(folder: Path) -> BaseFileLock | None:
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _read_record(folder: Path) -> dict[str, Any]:
    return {"kind": "training"} | json.loads((folder / RECORD_FILE).read_text(encoding="utf-8"))


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    with atomic_write(folder / RECORD_FILE) as scratch:
        scratch.write_text(json.dumps(record, indent=2), encoding="utf-8")
