"""All events by item and by session, in the order of time. Every lookup stops at a given time.

So the same lookups serve training, evaluation and a live site, and none sees its future. The index
begins with the sessions that a model has learnt, and `mtaw.reranking.observing` adds later events.

Shapes: N items that the model has learnt, E events, P places for postings.
"""

from typing import NamedTuple, Self

import numpy as np

from mtaw.data.events import END_OF_TIME, Events
from mtaw.reranking.compiled import inlined

NO_EVENT = -1
ALL_ITEMS = -1  # has a posting for every event
# `previous` and `next` are the numbers of its session's events, or `NO_EVENT`.
EVENT = np.dtype([(name, np.int32) for name in ("item", "session", "previous", "next")])
# An item's postings are `count` places from `start`, oldest first, with `room` for that many.
SPAN = np.dtype([(name, np.int64) for name in ("start", "count", "room")])


class EventIndex(NamedTuple):
    events: np.ndarray  # [E]
    times: np.ndarray  # [E]
    is_return: np.ndarray  # [E]: its session had clicked the item before
    spans: np.ndarray  # of `ALL_ITEMS`, and then of each item
    postings: np.ndarray  # [P]: the numbers of events
    posting_times: np.ndarray  # [P]
    learnt_returns: np.ndarray  # [N]
    learnt_sessions: int
    learnt: int  # the events with lower numbers; the others have been observed since
    learnt_until: int  # every lookup is later

    @classmethod
    def of(cls, learnt: Events, item_count: int) -> Self:
        """From events that stand session after session, each in its order."""
        items, sessions, times = learnt
        numbers, goes_on = np.arange(len(items)), np.diff(sessions) == 0
        events = np.full(len(items), NO_EVENT, EVENT)
        events["item"], events["session"] = items, sessions
        events["previous"][1:][goes_on] = numbers[:-1][goes_on]
        events["next"][:-1][goes_on] = numbers[1:][goes_on]

        by_item, is_return = np.argsort(items, kind="stable"), np.zeros(len(items), dtype=bool)
        is_return[by_item[1:]] = (np.diff(items[by_item]) == 0) & (np.diff(sessions[by_item]) == 0)
        by_time = np.argsort(times, kind="stable")
        if (by_time != numbers).any():
            by_item = by_time[np.argsort(items[by_time], kind="stable")]
        postings = np.r_[by_time, by_item].astype(np.int32)
        counts = np.r_[len(items), np.bincount(items, minlength=item_count)]
        spans = np.asarray(np.rec.fromarrays([counts.cumsum() - counts, counts, counts], SPAN))
        returns = np.bincount(items[is_return], minlength=item_count)
        sizes = int(sessions.max(initial=-1)) + 1, len(items), int(times.max(initial=0))
        return cls(events, times, is_return, spans, postings, times[postings], returns, *sizes)


@inlined
def clicks_before(index: EventIndex, item: int, time: int) -> tuple[int, int]:
    """The start and stop of their postings."""
    if item + 1 >= len(index.spans):
        return 0, 0
    span = index.spans[item + 1]
    start, stop = span.start, span.start + span.count
    if time == END_OF_TIME:
        return start, stop
    return start, first_since(index.posting_times, start, stop, time)


@inlined
def first_since(times: np.ndarray, start: int, stop: int, time: int) -> int:
    """The first of these postings that is not earlier, or `stop`."""
    if start == stop or times[stop - 1] < time:
        return stop
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if times[middle] < time else (start, middle)
    return start


@inlined
def latest_clicks(index: EventIndex, item: int, count: int, time: int) -> range:
    """The places of their postings, latest first."""
    start, stop = clicks_before(index, item, time)
    return range(stop - 1, max(start, stop - count) - 1, -1)


@inlined
def time_of_latest(index: EventIndex, count: int, time: int) -> int:
    """When the latest `count` events began. Ages count events, so no wrong clock distorts them."""
    start, stop = clicks_before(index, ALL_ITEMS, time)
    return index.posting_times[stop - count] if stop - start > count else -END_OF_TIME


@inlined
def around(
    index: EventIndex, event: int, reach: int, time: int, items: np.ndarray
) -> tuple[int, int]:
    """Write its session's clicks within `reach` of it into `items`, with its own at `reach`.

    Returns their start and stop there.
    """
    events, start, stop = index.events, reach, reach + 1
    items[reach], earlier, later = events[event].item, events[event].previous, events[event].next
    while earlier != NO_EVENT and start > 0:
        start -= 1
        items[start], earlier = events[earlier].item, events[earlier].previous
    while later != NO_EVENT and stop <= 2 * reach and is_before(index, later, time):
        items[stop], later = events[later].item, events[later].next
        stop += 1
    return start, stop


@inlined
def is_before(index: EventIndex, event: int, time: int) -> bool:
    return event < index.learnt or index.times[event] < time
