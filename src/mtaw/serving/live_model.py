"""The model that a server uses, with hot reloading and batching of concurrent requests."""

import asyncio
import logging
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mtaw.artifacts.manifest import FILES, MANIFEST
from mtaw.errors import UserError
from mtaw.serving.recommender import Recommendations, Recommender

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 2

SCORING_THREADS = 2  # more would mostly wait for the GIL


class Request(NamedTuple):
    kind: tuple[Recommender, int, bool]
    session: list[str]
    answer: asyncio.Future[Recommendations]


class LiveModel:
    def __init__(self, folder: Path) -> None:
        self._folder, self._reloading = folder, asyncio.Lock()
        self._tried = self._signature()
        self.recommender = Recommender.load(folder)
        self.reload_error: str | None = None
        self.reloads = {"loaded": 0, "refused": 0}
        self._waiting: deque[Request] = deque()
        self._threads = ThreadPoolExecutor(SCORING_THREADS)

    async def reload(self) -> None:
        """Reload the folder. The old model serves until that succeeds, and stays if it fails."""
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
        """Queue a request. Those that arrive during scoring are then scored as one batch."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(Request((self.recommender, k, exclude_seen), session, answer))
        self._threads.submit(self._score_waiting_requests)
        return answer

    def _score_waiting_requests(self) -> None:
        groups = defaultdict(list)
        with suppress(IndexError):  # another thread may empty the queue first
            for _ in range(len(self._waiting)):
                request = self._waiting.popleft()
                groups[request.kind].append(request)
        for (recommender, k, exclude_seen), group in groups.items():
            outcome: list[Recommendations] | Exception
            try:
                outcome = recommender.rank([r.session for r in group], k, None, exclude_seen)
            except Exception as error:
                outcome = error
            group[0].answer.get_loop().call_soon_threadsafe(_deliver, group, outcome)

    def _signature(self) -> object:
        """A value that changes when a file does, or when the link points to another folder."""
        try:
            paths = [self._folder / name for name in (MANIFEST, *FILES)]
            files = [path.stat() for path in paths if path.exists()]
        except OSError:
            return None
        return [(file.st_ino, file.st_size, file.st_ctime_ns) for file in files]


def _deliver(group: list[Request], outcome: list[Recommendations] | Exception) -> None:
    for place, (_, _, answer) in enumerate(group):
        if answer.cancelled():
            continue
        if isinstance(outcome, Exception):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome[place])
