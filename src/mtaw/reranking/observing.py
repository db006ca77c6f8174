"""Add events to an index as they arrive, in any order. No lookup may run meanwhile."""

import numpy as np

from mtaw.arrays import with_room
from mtaw.data.events import END_OF_TIME, Events
from mtaw.data.units import SECOND
from mtaw.reranking.compiled import entry_point, inner
from mtaw.reranking.event_index import ALL_ITEMS, NO_EVENT, EventIndex, clicks_before

# What one session can add to the counts, so that no bot makes an item trend.
MAX_CLICKS_ON_AN_ITEM, MAX_CLICKS = 3, 200


class GrowingIndex:
    def __init__(self, learnt: Events, item_count: int) -> None:
        self._learnt = learnt, item_count
        self.index, self._observed = EventIndex.of(learnt, item_count), 0
        self._first_time, self._used = END_OF_TIME, len(self.index.postings)
        self._last_events = np.zeros(0, dtype=np.int32)  # by observed session

    def as_learnt(self) -> "GrowingIndex":
        return GrowingIndex(*self._learnt)

    def has_observed(self, times: np.ndarray) -> np.ndarray:
        """Whether a lookup at each of these times meets an observed event."""
        return np.maximum(times, self.index.learnt_until + 1) > self._first_time

    def add(self, new: Events) -> None:
        if not len(new.items):
            return
        new, index = new.take(np.argsort(new.times, kind="stable")), self.index
        first = index.learnt + self._observed
        size = first + len(new.items)
        self.index = index = index._replace(
            events=with_room(index.events, size),
            times=with_room(index.times, size),
            is_return=with_room(index.is_return, size),
            spans=with_room(index.spans, new.items.max() + 2),
        )
        self._last_events = with_room(self._last_events, new.sessions.max() + 1, NO_EVENT)
        numbers = np.arange(first, _link(index, self._last_events, first, *new))
        self._observed += len(numbers)
        self._first_time = index.times[numbers[:1]].min(initial=self._first_time)
        items = index.events["item"][numbers]
        by_item = np.argsort(items, kind="stable")
        self._post(
            np.concatenate([np.full(len(numbers), ALL_ITEMS), items[by_item]]),
            np.concatenate([numbers, numbers[by_item]]),
        )

    def remove(self, sessions: list[int]) -> None:
        """Take out all the observed events of these sessions."""
        index, count = self.index, self.index.learnt + self._observed
        is_gone = np.isin(index.events["session"][:count], np.add(sessions, index.learnt_sessions))
        for item in [*np.unique(index.events["item"][:count][is_gone]), ALL_ITEMS]:
            start, size, _ = index.spans[item + 1]
            kept = start + np.flatnonzero(~is_gone[index.postings[start : start + size]])
            for values in (index.postings, index.posting_times):
                values[start : start + len(kept)] = values[kept]
            index.spans["count"][item + 1] = len(kept)
        self._last_events[sessions] = NO_EVENT
        left = index.postings[start : start + len(kept)]  # those of all items came last
        self._first_time = index.times[left[left >= index.learnt]].min(initial=END_OF_TIME)

    def _post(self, items: np.ndarray, numbers: np.ndarray) -> None:
        """They are sorted by item, and then by time."""
        distinct, added = np.unique(items + 1, return_counts=True)
        spans = self.index.spans[distinct]
        needed = spans["count"] + added
        rooms = np.where(needed > spans["room"], needed + needed // 2 + 4, 0)  # 0: it stays put
        starts = self._used + rooms.cumsum() - rooms
        self._used += rooms.sum()
        self.index = self.index._replace(
            postings=with_room(self.index.postings, self._used),
            posting_times=with_room(self.index.posting_times, self._used),
        )
        _merge(self.index, distinct, added.cumsum(), starts, rooms, numbers)


@entry_point
def _link(
    index: EventIndex,
    last_events: np.ndarray,
    number: int,
    items: np.ndarray,
    sessions: np.ndarray,
    times: np.ndarray,
) -> int:
    """Put each event that counts in its place in its session. Returns the next free number."""
    events = index.events
    for new in range(len(items)):
        item, session, time = items[new], sessions[new], times[new]
        previous = following = first_on_item = NO_EVENT
        other, clicks, on_item = last_events[session], 0, 0
        while other != NO_EVENT:
            if index.times[other] > time:
                following = other
            elif previous == NO_EVENT:
                previous = other
            if events[other].item == item:
                first_on_item, on_item = other, on_item + 1
            other, clicks = events[other].previous, clicks + 1
        if (
            clicks >= MAX_CLICKS
            or on_item >= MAX_CLICKS_ON_AN_ITEM
            or _is_learnt(index, item, time)
        ):
            continue
        event = events[number]
        event.item, event.session = item, index.learnt_sessions + session
        event.previous, event.next, index.times[number] = previous, following, time
        if on_item:
            index.is_return[number if index.times[first_on_item] <= time else first_on_item] = True
        if previous != NO_EVENT:
            events[previous].next = number
        if following != NO_EVENT:
            events[following].previous = number
        else:
            last_events[session] = number
        number += 1
    return number


@inner
def _is_learnt(index: EventIndex, item: int, time: int) -> bool:
    """Whether a learnt click on the item lies in the same second, as an export may round times."""
    second = time - time % SECOND
    if second > index.learnt_until:
        return False
    start, stop = clicks_before(index, item, second + SECOND)
    while stop > start and index.posting_times[stop - 1] >= second:
        stop -= 1
        if index.postings[stop] < index.learnt:
            return True
    return False


@entry_point
def _merge(
    index: EventIndex,
    keys: np.ndarray,
    ends: np.ndarray,  # of each key's part of `numbers`
    starts: np.ndarray,
    rooms: np.ndarray,
    numbers: np.ndarray,
) -> None:
    postings, times = index.postings, index.posting_times
    for part in range(len(keys)):
        span, first = index.spans[keys[part]], ends[part - 1] if part else 0
        if rooms[part]:
            for offset in range(span.count):
                postings[starts[part] + offset] = postings[span.start + offset]
                times[starts[part] + offset] = times[span.start + offset]
            span.start, span.room = starts[part], rooms[part]
        old = span.start + span.count - 1
        span.count += ends[part] - first
        free = span.start + span.count - 1
        for new in range(ends[part] - 1, first - 1, -1):  # from the end, so that little moves
            time = index.times[numbers[new]]
            while old >= span.start and times[old] > time:
                postings[free], times[free] = postings[old], times[old]
                old, free = old - 1, free - 1
            postings[free], times[free] = numbers[new], time
            free -= 1
