"""A server's metrics, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, InfoMetricFamily, Metric
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mtaw.serving.live_model import LiveModel
from mtaw.serving.recommender import Recommendations

BUCKETS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1)


class Monitor:
    def __init__(self, live: LiveModel) -> None:
        self._live, self._registry = live, CollectorRegistry()
        self._responses = Counter("mtaw_responses", "By HTTP status.", ["status"], registry=None)
        self._seconds = Histogram(
            "mtaw_recommend_seconds", "From a request to its list.", buckets=BUCKETS, registry=None
        )
        self._unknown = Counter("mtaw_unknown_items", "Skipped in sessions.", registry=None)
        self._fallbacks = Counter("mtaw_fallbacks", "Lists of popular items.", registry=None)
        for collector in (self._responses, self._seconds, self._unknown, self._fallbacks, self):
            self._registry.register(collector)
        ProcessCollector(registry=self._registry)

    def record(self, pairs: Recommendations, seconds: float) -> None:
        self._seconds.observe(seconds)
        self._unknown.inc(len(pairs.unknown_items))
        self._fallbacks.inc(pairs.is_fallback)

    def counting_responses(self, app: ASGIApp) -> ASGIApp:
        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            async def count_and_send(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self._responses.labels(message["status"]).inc()
                await send(message)

            try:
                await app(scope, receive, count_and_send)
            except Exception:  # Starlette's outer middleware sends the 500 response
                self._responses.labels(500).inc()
                raise

        return counted

    def collect(self) -> Iterator[Metric]:
        manifest = self._live.recommender.manifest
        yield InfoMetricFamily("mtaw_model", "In use.", {n: manifest[n] for n in ("model", "id")})
        reloads = CounterMetricFamily("mtaw_reloads", "New models offered.", labels=["outcome"])
        for outcome, count in self._live.reloads.items():
            reloads.add_metric([outcome], count)
        yield reloads

    def response(self) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)
