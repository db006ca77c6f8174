"""The model folders of a named run, and the link `latest` to the one in use."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mtaw.artifacts.manifest import read_manifest
from mtaw.errors import UserError
from mtaw.project.kinds import DELIVERING_KINDS
from mtaw.project.versions import RunVersions

logger = logging.getLogger(__name__)

MODELS_LAYER = "06_models"
LINK, FOLDER = "latest", "recommender"
WITHDRAWN = "rolled_back"  # a marker file: this version is never put back in use automatically


class ModelRegistry:
    def __init__(self, data_folder: Path, name: str) -> None:
        self.name, self.runs = name, RunVersions(data_folder, name)
        self._root = data_folder / MODELS_LAYER / name
        self.link = self._root / LINK
        self._lock = FileLock(self._root / ".lock", thread_local=False)

    def folder(self, version: str) -> Path:
        return self._root / version / FOLDER

    def versions(self) -> list[str]:
        """The versions that have a model folder, latest first."""
        found = (path.parent.name for path in self._root.glob(f"*/{FOLDER}"))
        return sorted((version for version in found if version != LINK), reverse=True)

    def linked_version(self) -> str | None:
        return self.link.readlink().parent.name if self.link.is_symlink() else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock that stops other processes from changing the model in use."""
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Waiting for another update of %r to end.", self.name)
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()

    def in_use(self) -> str | None:
        """The linked version. If it is missing or damaged, the latest intact one is promoted."""
        linked = self.linked_version()
        others = [v for v in self.versions() if v != linked and not self.is_withdrawn(v)]
        for version in [linked, *others] if linked else others:
            try:
                read_manifest(self.folder(version))
            except UserError as error:
                logger.warning("%s", error)
                continue
            if version != linked:
                with self.locked():
                    if self.linked_version() != linked:  # another run has just switched it
                        return self.in_use()
                    logger.warning("The model in use is now that of version %s.", version)
                    self.promote(version)
            return version
        return None

    def promote(self, version: str) -> None:
        """Point the link at this version atomically, so that a server never finds it missing."""
        with self.locked():
            new_link = self._root / f".partial-{uuid.uuid4().hex}"
            new_link.symlink_to(Path(version, FOLDER), target_is_directory=True)
            new_link.replace(self.link)
            (self._root / version / WITHDRAWN).unlink(missing_ok=True)

    def is_withdrawn(self, version: str) -> bool:
        return (self._root / version / WITHDRAWN).exists()

    def manifests(self) -> dict[str, dict[str, Any]]:
        """Each version's manifest, latest first. A damaged folder gets an empty one."""
        manifests = {}
        for version in self.versions():
            try:
                manifests[version] = read_manifest(self.folder(version))
            except UserError:
                manifests[version] = {}
        return manifests

    def roll_back(self, wanted: str | None = None) -> str:
        """Go back to `wanted` (a version or an id), else the parent, else the previous model."""
        with self.locked():
            current = self.in_use() or ""
            sound = {version: found for version, found in self.manifests().items() if found}
            if wanted:
                chosen = [v for v, m in sound.items() if v == wanted or m["id"].startswith(wanted)]
                if len(chosen) != 1:
                    raise UserError(f"{wanted!r} names no single sound model. See `mtaw models`.")
            else:
                parent = sound.get(current, {}).get("parent")
                chosen = [v for v in sound if v < current and not self.is_withdrawn(v)]
                chosen.sort(key=lambda version: sound[version]["id"] != parent)
                if not chosen:
                    raise UserError(f"{self.name!r} has no earlier model to go back to.")
            self.promote(chosen[0])
            for version in sound:
                if version > chosen[0]:
                    (self._root / version / WITHDRAWN).touch()
            return chosen[0]

    def prune(self, keep: int) -> list[str]:
        """Delete the trainings and updates that are older than the latest `keep` sound models.

        The model in use stays, and rolled-back ones do not count among those kept.
        """
        with self.locked():
            current = self.in_use()
            sound = [v for v, found in self.manifests().items() if found]
            kept = [version for version in sound if not self.is_withdrawn(version)][:keep]
            runs = {v for v, run in self.runs.records().items() if run["kind"] in DELIVERING_KINDS}
            old = sorted(v for v in runs | {*self.versions()} if kept and v < kept[-1])
            return [version for version in old if version != current and self.runs.delete(version)]
