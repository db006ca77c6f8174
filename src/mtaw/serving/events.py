"""Events and item ids as callers give them, checked and brought into one form."""

import time as clock
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice
from numbers import Integral, Real
from typing import Any, NamedTuple

from mtaw.data.ids import ITEM_PLACEHOLDERS, MAX_ID_CHARACTERS, OWNER_PLACEHOLDERS
from mtaw.data.units import DAY
from mtaw.errors import UserError
from mtaw.serving.config import MAX_SESSION_CLICKS

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LATEST_SECOND = 9e9  # in the year 2255; later times do not fit 64 bits of nanoseconds
MICROSECOND = 1000
FARTHEST_AHEAD = 20 * 365 * DAY  # of its arrival; beyond that, a time comes from a wrong clock
VISITOR_PLACEHOLDERS = OWNER_PLACEHOLDERS | {"0"}  # many shops give every guest the id 0


class Event(NamedTuple):
    item: str
    session: str | None = None
    type: str | None = None
    time: int | None = None  # nanoseconds since 1970
    visitor: str | None = None
    id: str | None = None


KEYS = frozenset(Event._fields)


def as_observed(events: Iterable[Mapping[str, Any] | Event]) -> list[Event]:
    """One with no usable time gets that of its arrival, in the order given."""
    given = as_list(events, "events", '[{"session": "s1", "item": "a"}]')
    now = clock.time_ns() // MICROSECOND * MICROSECOND
    for place, event in enumerate(given):
        try:
            if type(event) is not Event:
                given[place] = _as_observed(event, now - (len(given) - place) * MICROSECOND)
        except UserError as error:
            raise UserError(f"Event {place + 1} is refused. {error}") from None
    return given


def as_session(session: Any) -> list[Event]:
    """From item ids, events, or both."""
    clicks = as_list(session, "A session", '["a", "b"]', MAX_SESSION_CLICKS + 1)
    if len(clicks) > MAX_SESSION_CLICKS:
        raise UserError(f"A session may have {MAX_SESSION_CLICKS:,} clicks. Give its latest.")
    return [
        Event(click) if type(click) is str
        else click if type(click) is Event
        else _as_event(click) if isinstance(click, Mapping)
        else Event(as_id(click))
        for click in clicks
    ]  # fmt: skip


def as_ids(items: Any, what: str) -> list[str]:
    return [
        item if type(item) is str else as_id(item) for item in as_list(items, what, '["a", "b"]')
    ]


def as_id(value: Any, what: str = "An item id") -> str:
    if not isinstance(value, str | Integral) or isinstance(value, bool):
        raise UserError(f"{what} must be text or a whole number, not {value!r:.80}.")
    return str(value)


def as_time(value: Any) -> int:
    """Nanoseconds, exact to the microsecond. A time with no zone is in UTC.

    >>> as_time(1700000000.25) == as_time("2023-11-14T23:13:20.25+01:00")
    True
    """
    try:
        if type(value) is not float:
            value = datetime.fromisoformat(value) if isinstance(value, str) else value
            if isinstance(value, datetime):
                zoned = value if value.tzinfo else value.replace(tzinfo=UTC)
                value = (zoned - EPOCH) / timedelta(seconds=1)
            elif not isinstance(value, Real) or isinstance(value, bool):
                raise ValueError
        if 0 < value < LATEST_SECOND:
            return round(value * 10**6) * MICROSECOND
    except ValueError:
        pass
    raise UserError(
        "A time must be epoch seconds (not milliseconds), ISO text or a datetime, between the "
        f"years 1970 and 2255, not {value!r:.80}."
    )


def as_list(values: Any, what: str, example: str, most: int | None = None) -> list[Any]:
    if type(values) is not list and (
        isinstance(values, str | bytes | Mapping)
        or not isinstance(values, Iterable)
        or hasattr(values, "columns")  # a DataFrame would give its column names
    ):
        raise UserError(f"{what} must be a list, such as {example}, not {values!r:.80}.")
    return list(islice(values, most))


def _as_observed(given: Any, arrival: int) -> Event:
    event = item, session, kind, time, visitor, own_id = _as_event(given)
    # A placeholder would join strangers' clicks into one session, or become a trending item.
    if session is None or session.lower() in OWNER_PLACEHOLDERS:
        raise UserError(f'An event needs a "session", and {given!r:.80} has no real one.')
    if item.lower() in ITEM_PLACEHOLDERS:
        raise UserError(f'An event needs an "item", and {item!r} stands for none.')
    if visitor and visitor.lower() in VISITOR_PLACEHOLDERS:
        event = event._replace(visitor=None)
    if time is None:
        return event._replace(time=arrival)
    if time > arrival + FARTHEST_AHEAD:  # the id keeps it one event if it is sent twice
        return event._replace(time=arrival, id=own_id or f"{time} {kind} {item}")
    return event


def _as_event(event: Any) -> Event:
    if type(event) is not dict and not isinstance(event, Mapping):
        raise UserError(f'An event must be a dict, such as {{"item": "a"}}, not {event!r:.80}.')
    if not KEYS.issuperset(event):
        unknown = next(key for key in event if key not in KEYS)
        raise UserError(f"An event has no key {unknown!r:.80}, only {', '.join(Event._fields)}.")
    if (item := _text(event, "item")) is None:
        raise UserError(f'An event needs an "item", which {event!r:.80} lacks.')
    time = event.get("time")
    return Event(
        item,
        _text(event, "session"),
        _text(event, "type"),
        None if time is None else as_time(time),
        _text(event, "visitor"),
        _text(event, "id"),
    )


def _text(event: Mapping[str, Any], key: str) -> str | None:
    """None where the value is missing or empty."""
    if (value := event.get(key)) is None:
        return None
    text = value if type(value) is str else as_id(value, f"An event's {key}")
    if len(text) > MAX_ID_CHARACTERS:
        raise UserError(f"An event's {key} may have {MAX_ID_CHARACTERS:,} characters.")
    return text or None
