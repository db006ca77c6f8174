"""Events in memory, by item index, and the kinds of event that a model tells apart."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np


class Events(NamedTuple):
    """A value of each for every event."""

    items: np.ndarray
    sessions: np.ndarray  # numbers from 0
    times: np.ndarray  # nanoseconds since 1970

    def take(self, chosen: np.ndarray) -> "Events":
        return Events(*(values[chosen] for values in self))

    def after(self, time: int) -> "Events":
        return self.take(self.times > time)


END_OF_TIME = np.iinfo(np.int64).max
NO_EVENTS = Events(*[np.zeros(0, dtype=np.int64)] * 3)


class EventType(IntEnum):
    VIEW = 0  # and any other, or none
    CART = 1
    ORDER = 2


ORDER_WORDS = "purchase|order|transaction|checkout|buy|bought|sale"


@lru_cache(maxsize=1024)
def event_type(name: str | None) -> EventType:
    """By its words, so that a live site need not spell a type as its log did.

    >>> [event_type(name).name for name in ("AddToCart", "remove_from_cart", "Order Completed")]
    ['CART', 'VIEW', 'ORDER']
    """
    name = (name or "").lower()
    if re.search("view|remove", name):
        return EventType.VIEW
    if re.search(ORDER_WORDS, name):
        return EventType.ORDER
    return EventType.CART if re.search("cart|basket|bag|added|wish|fav", name) else EventType.VIEW
