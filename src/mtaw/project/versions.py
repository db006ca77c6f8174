"""The versions of a named run: which one to read, and which one to write.

A version keeps its files in `data/<layer>/<run name>/<version>/`. Its `run.json`, in the
reporting layer, says what it was made from and whether it finished. A finished version's results
are never written again.
"""

import json
import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from mtaw.errors import UserError
from mtaw.files import atomic_write, remove

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
REPORTING_LAYER = "08_reporting"
RECORD_FILE = "run.json"
NAME_PATTERN = r"^\w[\w.-]*$"
# The kinds of run, by the name of their pipeline, and the dataset that each writes last.
FINAL_DATASETS = {
    "training": "recommender",
    "update": "recommender",
    "evaluate": "report",
    "recommend": "recommendations_summary",
    "experiments": "study_report",
    "tuning": "tuned_parameters",
}
DELIVERING_KINDS = ("training", "update")  # they write a model folder
USING_KINDS = ("update", "evaluate", "recommend")  # they read one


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
    record: dict[str, Any]

    def close(self, **outcome: Any) -> None:
        """Release the lock, after adding `outcome`, such as `finished=True`, to the record."""
        try:
            if outcome:
                _write_record(self.folder, self.record | outcome)
        finally:
            self.lock.release()


class RunVersions:
    def __init__(self, data_folder: Path, name: str) -> None:
        self._data_folder, self._name = data_folder, name
        self._folder = data_folder / REPORTING_LAYER / name

    def records(self) -> dict[str, dict[str, Any]]:
        """Each version's `run.json`, latest first. A damaged record is left out."""
        paths = sorted(self._folder.glob(f"*/{RECORD_FILE}"), reverse=True)
        return {path.parent.name: record for path in paths if (record := _read_record(path.parent))}

    def latest_finished(self, *kinds: str) -> str | None:
        records = self.records().items()
        return next((v for v, r in records if r["finished"] and r["kind"] in kinds), None)

    def to_read(self, *kinds: str) -> str | None:
        """The latest finished version of these kinds or, if there is none, the latest of any."""
        return self.latest_finished(*kinds) or next(iter(self.records()), None)

    def open(self, kind: str, fingerprint: str, parameters: dict[str, Any]) -> OpenVersion:
        """Resume an unfinished version with this fingerprint, or start a new one."""
        record = {"format_version": FORMAT_VERSION, "finished": False, "fingerprint": fingerprint}
        record |= {"kind": kind, "parameters": parameters}
        for version, earlier in self.records().items():
            folder = self._folder / version
            if _is_resumable(earlier, fingerprint) and (lock := _try_lock(folder)):
                if _is_resumable(_read_record(folder), fingerprint):  # it may just have finished
                    _write_record(folder, record)
                    return OpenVersion(folder, True, lock, record)
                lock.release()
        folder = self._folder / datetime.now(UTC).strftime("%Y-%m-%dT%H.%M.%S.%fZ")
        folder.mkdir(parents=True)
        lock = _try_lock(folder)
        assert lock, "no other run sees a folder until it has a record"
        _write_record(folder, record)
        return OpenVersion(folder, False, lock, record)

    def delete(self, version: str) -> bool:
        """Delete the version's folders in every layer. Return False if a run is writing it."""
        if not (lock := _try_lock(self._folder / version)):
            return False
        try:
            for layer in sorted(self._data_folder.glob("[0-9][0-9]_*")):  # the record goes last
                remove(layer / self._name / version)
        finally:
            lock.release()
        return True


def _is_resumable(record: dict[str, Any], fingerprint: str) -> bool:
    return bool(record) and not record["finished"] and record["fingerprint"] == fingerprint


def _try_lock(folder: Path) -> BaseFileLock | None:
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _read_record(folder: Path) -> dict[str, Any]:
    """Read the folder's `run.json`, or return an empty record if it is damaged."""
    try:
        record = {"kind": "training"} | json.loads((folder / RECORD_FILE).read_bytes())
    except (ValueError, TypeError, FileNotFoundError):
        record = {}
    if {"finished", "fingerprint", "parameters"} <= record.keys():
        return record
    _warn_once(f"{folder / RECORD_FILE} is empty or damaged, so it is passed over.")
    return {}


@cache
def _warn_once(text: str) -> None:
    logger.warning("%s", text)


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    with atomic_write(folder / RECORD_FILE) as scratch:
        scratch.write_text(json.dumps(record, indent=2), encoding="utf-8")
