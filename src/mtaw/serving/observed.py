"""The events that a recommender has observed, by session and by visitor, each once."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import islice
from sys import intern

from mtaw.data.schema import MAX_HISTORY_CLICKS
from mtaw.serving.config import MAX_SESSION_CLICKS
from mtaw.serving.events import Event

NONE, ERASED = -1, ""


class Observed:
    """It is kept by column, as a million small objects would stall the garbage collector."""

    def __init__(self) -> None:
        self.items: list[str] = []
        self.sessions, self.times = array("q"), array("q")
        self._types: list[str | None] = []
        self._visitors: list[str | None] = []
        self._ids: list[str | None] = []
        self._seen: set[int] = set()
        self._numbers: dict[str | None, int] = {}  # of sessions
        self._names: list[str | None] = []
        # Two chains lead back from the event that arrived last: in a session, and for a visitor.
        self._last_in_session, self._before_in_session = array("q"), array("q")
        self._last_of_visitor: dict[str, int] = {}
        self._before_of_visitor = array("q")

    def __len__(self) -> int:
        return len(self.items)

    def since(self, start: int) -> Iterator[Event]:
        """In the order of their arrival. Any that are added meanwhile are left out."""
        return (self._event(event) for event in range(start, len(self)) if self.items[event])

    def add(self, events: Iterable[Event]) -> None:
        seen, numbers, last_in_session = self._seen, self._numbers, self._last_in_session
        for given in events:
            if not seen.isdisjoint(keys := _keys(given)):
                continue
            seen.update(keys)
            item, session, kind, time, visitor, own_id = given
            event, number = len(self.items), numbers.setdefault(session, len(numbers))
            if number == len(last_in_session):
                last_in_session.append(NONE)
                self._names.append(session)
            self._before_in_session.append(last_in_session[number])
            last_in_session[number] = event
            self._before_of_visitor.append(self._last_of_visitor.get(visitor or "", NONE))
            if visitor:
                self._last_of_visitor[visitor := intern(visitor)] = event
            self.items.append(intern(item))
            self.sessions.append(number)
            self.times.append(time or 0)
            self._types.append(kind and intern(kind))
            self._visitors.append(visitor)
            self._ids.append(own_id)

    def session(self, name: str) -> list[Event]:
        """Its latest events, oldest first."""
        return list(map(self._event, self._events_of(name)))

    def history(self, name: str) -> list[str]:
        """The items of its visitor's other sessions, up to its own last event, oldest first."""
        own = self._events_of(name)
        if not (visitor := next(filter(None, (self._visitors[e] for e in reversed(own))), None)):
            return []
        events = self._in_order(self._last_of_visitor[visitor], self._before_of_visitor)
        number, until = self._numbers[name], self.times[own[-1]]
        earlier = [e for e in events if self.sessions[e] != number and self.times[e] <= until]
        return [self.items[event] for event in earlier[-MAX_HISTORY_CLICKS:]]

    def erase(self, visitor: str) -> tuple[list[int], list[Event]]:
        """Erase the visitor's sessions. Gives their numbers, and other visitors' events in them."""
        own = self._chain(self._last_of_visitor.pop(visitor, NONE), self._before_of_visitor)
        numbers, others = {self.sessions[event] for event in own if self.items[event]}, []
        for number in numbers:
            for event in reversed(
                [*self._chain(self._last_in_session[number], self._before_in_session)]
            ):
                whole = self._event(event)
                self._seen -= {*_keys(whole)}
                others += [whole] if whole.visitor not in (visitor, None) else []
                self.items[event], self._visitors[event], self._ids[event] = ERASED, None, None
            self._last_in_session[number] = NONE
        return list(numbers), others

    def _event(self, event: int) -> Event:
        item, name, time = self.items[event], self._names[self.sessions[event]], self.times[event]
        return Event(item, name, self._types[event], time, self._visitors[event], self._ids[event])

    def _events_of(self, name: str) -> list[int]:
        if name not in self._numbers:
            return []
        return self._in_order(self._last_in_session[self._numbers[name]], self._before_in_session)

    def _in_order(self, last: int, chain: "array[int]") -> list[int]:
        events = islice(self._chain(last, chain), MAX_SESSION_CLICKS)
        return sorted((e for e in events if self.items[e]), key=lambda e: (self.times[e], e))

    def _chain(self, event: int, chain: "array[int]") -> Iterator[int]:
        while event != NONE:
            yield event
            event = chain[event]


def _keys(event: Event) -> tuple[int, ...]:
    """Two events are the same if they share one."""
    item, session, kind, time, _, own_id = event
    content = hash((session, item, kind, time))
    return (content, hash((session, own_id))) if own_id else (content,)
