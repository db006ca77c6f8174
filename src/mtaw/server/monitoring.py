"""A server's metrics, for Prometheus. Several workers pool theirs in memory-mapped files."""

import math
import os
from collections.abc import Iterator
from typing import Any

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKETS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1)

RESPONSES = Counter("mtaw_responses", "By HTTP status.", ["status"])
SECONDS = Histogram("mtaw_recommend_seconds", "From a request to its list.", buckets=BUCKETS)
UNKNOWN_ITEMS = Counter("mtaw_unknown_items", "In sessions, and not known to the model.")
FALLBACKS = Counter("mtaw_fallbacks", "Lists of popular items.")
RELOADS = Counter("mtaw_reloads", "New models offered, once for each worker.", ["outcome"])
EVENTS = Counter("mtaw_events", "Stored and acknowledged.")
MOVES = Counter("mtaw_moves", "Moves to another item that followed a list.")
HITS = Counter("mtaw_hits", "Those moves whose item was among the list's first 20.")
RECIPROCAL_RANKS = Counter("mtaw_reciprocal_ranks", "The sum over the hits.")
HIT_RATE = Gauge("mtaw_hit_rate", "Over the latest 1,000 moves.", multiprocess_mode="mostrecent")
HIT_RATE.set(math.nan)
LOADED, REFUSED = RELOADS.labels("loaded"), RELOADS.labels("refused")


class _Snapshot(Collector):
    def __init__(self, health: dict[str, Any]) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        is_pooled = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        yield from (MultiProcessCollector(None) if is_pooled else REGISTRY).collect()
        health = self._health
        yield InfoMetricFamily("mtaw_model", "In use.", {n: health[n] for n in ("model", "id")})
        yield GaugeMetricFamily("mtaw_event_log_up", "0 if it fails.", not health["events_error"])


def exposition(health: dict[str, Any]) -> bytes:
    return generate_latest(_Snapshot(health))


def counting_responses(app: ASGIApp) -> ASGIApp:
    async def counted(scope: Scope, receive: Receive, send: Send) -> None:
        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                RESPONSES.labels(message["status"]).inc()
            await send(message)

        await app(scope, receive, count_and_send)

    return counted
