"""The model that a server answers with: replaced while it runs, and asked in batches."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from mtaw.errors import UserError
from mtaw.serving.manifest import FILES, MANIFEST
from mtaw.serving.recommender import Recommendations, Recommender

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 2

Waiting = list[tuple[list[str], asyncio.Future[Recommendations]]]


class LiveModel:
    def __init__(self, folder: Path) -> None:
        self._folder, self._reloading = folder, asyncio.Lock()
        self._tried = self._signature()
        self.recommender = Recommender.load(folder)
        self.reload_error: str | None = None
        self.reloads = {"loaded": 0, "refused": 0}
        self._waiting: dict[tuple[Recommender, int, bool], Waiting] = defaultdict(list)

    async def reload(self) -> None:
        """The old model answers until the new one has loaded and given a list, or if it cannot."""
        async with self._reloading:
            self._tried = self._signature()
            try:
                self.recommender = await asyncio.to_thread(Recommender.load, self._folder)
            except Exception as error:
                self.reload_error = str(error)
                self.reloads["refused"] += 1
                logger.error("Keeping the old model. %s", error)
                raise UserError(f"The old model stays. {error}") from error
            self.reload_error = None
            self.reloads["loaded"] += 1
            logger.info("Now serving the model %.12s", self.recommender.manifest["id"])

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            if self._signature() != self._tried:
                with suppress(UserError):
                    await self.reload()

    def recommend(
        self, session: list[str], k: int, exclude_seen: bool
    ) -> asyncio.Future[Recommendations]:
        """Requests that came in together are scored together, which costs little more than one.

        No request waits for others. Scoring holds the event loop, because a thread would spend
        longer waiting for the interpreter's lock than on its many small steps.
        """
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_all)
        answer = loop.create_future()
        self._waiting[self.recommender, k, exclude_seen].append((session, answer))
        return answer

    def _answer_all(self) -> None:
        groups, self._waiting = self._waiting, defaultdict(list)
        for (recommender, k, exclude_seen), group in groups.items():
            waiting = [(session, answer) for session, answer in group if not answer.cancelled()]
            try:
                lists = recommender.rank([session for session, _ in waiting], k, None, exclude_seen)
            except Exception as error:
                for _, answer in waiting:
                    answer.set_exception(error)
                continue
            for (_, answer), pairs in zip(waiting, lists, strict=True):
                answer.set_result(pairs)

    def _signature(self) -> object:
        """It changes when a file does, or when a link leads to another folder."""
        try:
            files = [(self._folder / name).stat() for name in (MANIFEST, *FILES)]
        except OSError:
            return None
        return [(file.st_ino, file.st_size, file.st_ctime_ns) for file in files]
