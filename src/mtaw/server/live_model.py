"""The model that a worker uses. It follows its folder, its product table and the event log."""

import logging
from contextlib import suppress
from pathlib import Path
from threading import RLock

from mtaw.errors import UserError
from mtaw.event_log.base import EventLog, LogUnavailable
from mtaw.server import monitoring
from mtaw.server.config import ServerConfig
from mtaw.server.follower import Follower
from mtaw.serving.recommender import Recommender

logger = logging.getLogger(__name__)


class Watched:
    """A file or a folder, or a link to one."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.tried = self._seen = self._signature()

    def has_changed(self) -> bool:
        """Only once it is the same at two looks in a row, as it may be half written."""
        before, self._seen = self._seen, self._signature()
        return before == self._seen != self.tried

    def mark_as_tried(self) -> None:
        self.tried = self._signature()

    def _signature(self) -> object:
        if self._path is None:
            return []
        try:
            paths = sorted(self._path.rglob("*")) if self._path.is_dir() else [self._path]
            return [(file.st_ino, file.st_size, file.st_ctime_ns) for file in map(Path.stat, paths)]
        except OSError:
            return []


class LiveModel:
    def __init__(self, config: ServerConfig, log: EventLog) -> None:
        self._folder, self._catalogue, self._log = config.folder, config.catalogue, log
        self._is_shared = config.workers > 1
        self._model_files, self._catalogue_files = Watched(self._folder), Watched(self._catalogue)
        self._switching = RLock()
        self.follower = self._load()
        self.reload_error: str | None = None
        self.catalogue_error: str | None = None

    def reload(self) -> None:
        """The old model serves until the new one has replayed the log, and stays if that fails."""
        with self._switching:
            self._model_files.mark_as_tried()
            try:
                follower = self._load()
                if follower.error and self.follower.position:
                    self._model_files.tried = None  # so it is tried again when the store is back
                    raise LogUnavailable(follower.error)
            except Exception as error:
                self.reload_error = str(error)
                monitoring.REFUSED.inc()
                logger.error("Keeping the old model. %s", error)
                raise UserError(f"The old model stays. {error}") from error
            self.follower, self.reload_error = follower, None
            monitoring.LOADED.inc()
            logger.info("Now serving the model %.12s", follower.recommender.manifest["id"])

    def look_for_changes(self) -> None:
        with self._switching, suppress(UserError):
            if self._catalogue and self._catalogue_files.has_changed():
                self._set_catalogue(self._catalogue)
            is_waiting_for_store = self._model_files.tried is None and self.follower.error
            if self._model_files.has_changed() and not is_waiting_for_store:
                self.reload()

    def _load(self) -> Follower:
        try:
            recommender = Recommender.load(self._folder, self._catalogue, shared=self._is_shared)
        except ModuleNotFoundError as error:
            raise UserError(
                f"{self._folder} needs {error.name}, which only the full install has. "
                "If it is a folder of format 1, run `mtaw convert` on it there, once."
            ) from None
        return Follower(recommender, self._log)

    def _set_catalogue(self, path: Path) -> None:
        self._catalogue_files.mark_as_tried()
        try:
            self.follower.recommender.set_catalogue(path)
        except Exception as error:
            self.catalogue_error = str(error)
            logger.error("Keeping the old product table. %s", error)
            return
        self.catalogue_error = None
        if self.reload_error:  # a bad table may be why the model was refused
            self._model_files.tried = None
        logger.info("Now serving the new product table")
