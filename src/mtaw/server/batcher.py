"""Work off the event loop, in batches and with a bounded queue."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable
from queue import SimpleQueue
from threading import Thread
from typing import Any

from mtaw.errors import UserError

Work = Callable[[list[Any]], list[Any]]  # gives a result for each job


class Overloaded(Exception):
    """The queue is full."""


class Batcher:
    """One thread. The jobs that arrive while it works are then done together, kind by kind."""

    def __init__(self, work: Work, most_waiting: int) -> None:
        self._work, self._most_waiting = work, most_waiting
        self._queue: SimpleQueue[tuple[Hashable, Any, asyncio.Future[Any]]] = SimpleQueue()
        Thread(target=self._run, daemon=True).start()

    def submit(self, job: Any, kind: Hashable = None) -> asyncio.Future[Any]:
        if self._queue.qsize() >= self._most_waiting:
            raise Overloaded("The server is overloaded. Try again.")
        future = asyncio.get_running_loop().create_future()
        self._queue.put((kind, job, future))
        return future

    def _run(self) -> None:
        while True:
            batches = defaultdict(list)
            first = self._queue.get()
            for kind, *job in [first, *(self._queue.get() for _ in range(self._queue.qsize()))]:
                batches[kind].append(job)
            for batch in batches.values():
                jobs, futures = zip(*batch, strict=True)
                outcomes = self._outcomes(list(jobs))
                futures[0].get_loop().call_soon_threadsafe(_deliver, futures, outcomes)

    def _outcomes(self, jobs: list[Any]) -> list[Any]:
        try:
            return self._work(jobs)
        except Exception as error:
            if type(error) is UserError and len(jobs) > 1:  # bad input must fail its own job alone
                return [self._outcomes([job])[0] for job in jobs]
            return [error] * len(jobs)


def _deliver(futures: list[asyncio.Future[Any]], outcomes: list[Any]) -> None:
    for future, outcome in zip(futures, outcomes, strict=True):
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
