"""The events that a recommender has observed, by session and by visitor, each once."""

from array import array
from collections.abc import Iterable, Iterator
from sys import intern

from mtaw.serving.config import MAX_HISTORY_CLICKS, MAX_SESSION_CLICKS
from mtaw.serving.events import Event

NONE = -1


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
        # Two chains lead back from the event that arrived last: in a session, and for a visitor.
        self._last_in_session, self._before_in_session = array("q"), array("q")
        self._last_of_visitor: dict[str, int] = {}
        self._before_of_visitor = array("q")

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Event]:
        """In the order of their arrival."""
        names = map(list(self._numbers).__getitem__, self.sessions)
        return map(Event, self.items, names, self._types, self.times, self._visitors, self._ids)

    def add(self, events: Iterable[Event]) -> None:
        seen, numbers, last_in_session = self._seen, self._numbers, self._last_in_session
        for item, session, kind, time, visitor, own_id in events:
            content = hash((session, item, kind, time))
            if content in seen or (own_id and hash((session, own_id)) in seen):
                continue
            seen.add(content)
            if own_id:
                seen.add(hash((session, own_id)))
            event, number = len(self.items), numbers.setdefault(session, len(numbers))
            if number == len(last_in_session):
                last_in_session.append(NONE)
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
        return [
            Event(self.items[event], name, self._types[event], self.times[event])
            for event in self._events_of(name)
        ]

    def history(self, name: str) -> list[str]:
        """The items of its visitor's other sessions, up to its own last event, oldest first."""
        own = self._events_of(name)
        if not (visitor := next(filter(None, (self._visitors[e] for e in reversed(own))), None)):
            return []
        events = self._in_order(self._last_of_visitor[visitor], self._before_of_visitor)
        number, until = self._numbers[name], self.times[own[-1]]
        earlier = [e for e in events if self.sessions[e] != number and self.times[e] <= until]
        return [self.items[event] for event in earlier[-MAX_HISTORY_CLICKS:]]

    def without(self, visitor: str) -> list[Event] | None:
        """All but the visitor's events, and those in their sessions that name nobody.

        None if the visitor has no event.
        """
        if visitor not in self._last_of_visitor:
            return None
        events = list(self)
        theirs = {event.session for event in events if event.visitor == visitor}
        return [e for e in events if e.session not in theirs or e.visitor not in (visitor, None)]

    def _events_of(self, name: str) -> list[int]:
        if name not in self._numbers:
            return []
        return self._in_order(self._last_in_session[self._numbers[name]], self._before_in_session)

    def _in_order(self, event: int, chain: "array[int]") -> list[int]:
        events: list[int] = []
        while event != NONE and len(events) < MAX_SESSION_CLICKS:
            events.append(event)
            event = chain[event]
        return sorted(events, key=lambda event: (self.times[event], event))
