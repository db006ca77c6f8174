"""The versions of a named run: which one to read, and which one to write.

A version keeps its files in `data/<layer>/<run name>/<version>/`. Its `run.json`, in the
reporting layer, says what it was made from and whether it finished. A finished version's results
are never written again.
"""

import json
import logging
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mtaw.files import atomic_write, digest, remove

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
REPORTING_LAYER = "08_reporting"
RECORD_FILE = "run.json"
NAME_PATTERN = r"^\w[\w.-]*$"
LOCKS = ".locks"  # a folder with a lock for each node


@dataclass(frozen=True)
class OpenVersion:
    """A version in which this process alone may run its nodes, until it closes or dies.

    Other processes may run other nodes of it, as under Airflow.
    """

    folder: Path
    locks: ExitStack

    @property
    def name(self) -> str:
        return self.folder.name

    def is_finished(self) -> bool:
        return _read_record(self.folder)["finished"]

    def close(self, **outcome: Any) -> None:
        """`outcome` goes into its record, such as `finished=True`."""
        with self.locks:
            if outcome:
                _write_record(self.folder, _read_record(self.folder) | outcome)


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

    def choosing(self) -> FileLock:
        """A lock to hold while choosing a version, or while finishing one."""
        return FileLock(self._folder.with_name(f".{self._name}.lock"))

    def open(
        self, version: str, nodes: list[str], digests: dict[str, str], parameters: dict[str, Any]
    ) -> OpenVersion | None:
        """None if another process is running one of these nodes in it."""
        folder = self._folder / version
        if not (locks := _try_locks(folder, nodes)):
            return None
        record = {"format_version": FORMAT_VERSION, "finished": False, "kind": digests["kind"]}
        record |= {"fingerprint": digest(digests), "digests": digests, "parameters": parameters}
        _write_record(folder, record)
        return OpenVersion(folder, locks)

    def start(
        self, nodes: list[str], digests: dict[str, str], parameters: dict[str, Any]
    ) -> OpenVersion:
        version = datetime.now(UTC).strftime("%Y-%m-%dT%H.%M.%S.%fZ")
        opened = self.open(version, nodes, digests, parameters)
        assert opened, "no other run sees a folder until it has a record"
        return opened

    def delete(self, version: str) -> bool:
        """Its folders in every layer, unless a run is writing it."""
        folder = self._folder / version
        with self.choosing():
            nodes = [lock.name for lock in folder.glob(f"{LOCKS}/*")]
            if not (locks := _try_locks(folder, nodes)):
                return False
            with locks:
                for layer in sorted(self._data_folder.glob("[0-9][0-9]_*")):  # the record goes last
                    remove(layer / self._name / version)
        return True


def _try_locks(folder: Path, nodes: list[str]) -> ExitStack | None:
    with ExitStack() as locks:
        try:
            for node in nodes:
                lock = FileLock(folder / LOCKS / node, thread_local=False)
                lock.acquire(blocking=False)
                locks.callback(lock.release)
        except Timeout:
            return None
        return locks.pop_all()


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
