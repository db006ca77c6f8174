"""The model that a server answers with: replaced while it runs, and asked in batches."""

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

SCORING_THREADS = 2  # more would mostly wait for Python's lock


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
        """Requests that come in while others are scored then share one pass over the catalogue."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(Request((self.recommender, k, exclude_seen), session, answer))
        self._threads.submit(self._answer_the_waiting)
        return answer

    def _answer_the_waiting(self) -> None:
        groups = defaultdict(list)
        with suppress(IndexError):  # the other thread took the last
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
        """It changes when a file does, or when a link leads to another folder."""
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
