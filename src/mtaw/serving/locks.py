"""A lock for many readers or one writer, which the standard library lacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Lock


class ReadersWriterLock:
    """A waiting writer goes before later readers, so a busy server still takes its events."""

    def __init__(self) -> None:
        self._turn, self._changed, self._readers = Lock(), Condition(), 0

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._turn, self._changed:
            self._readers += 1
        try:
            yield
        finally:
            with self._changed:
                self._readers -= 1
                self._changed.notify()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._turn:
            with self._changed:
                self._changed.wait_for(lambda: not self._readers)
            yield
