"""The HTTP interface. docs/serving.md describes it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ConfigDict, Field, StrictInt, ValidationError
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Route

from mtaw import __version__
from mtaw.errors import UserError
from mtaw.serving.config import MAX_K, MAX_SESSION_CLICKS
from mtaw.serving.live_model import LiveModel
from mtaw.serving.monitoring import Monitor

MAX_BODY_BYTES = 2_000_000
MAX_LISTED_ITEMS = 100_000
NO_TELEMETRY = dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False)
# The page may load nothing from elsewhere, and run no script but its own file.
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:"
)

ItemIds = Annotated[list[str | StrictInt], Field(max_length=MAX_LISTED_ITEMS, fail_fast=True)]


class RecommendRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"session": ["sku-1"], "k": 20}]}
    )

    session: list[str | StrictInt] = Field(
        max_length=MAX_SESSION_CLICKS, fail_fast=True, description="Item ids, oldest first."
    )
    k: StrictInt = Field(20, ge=1, le=MAX_K)
    allow: ItemIds | None = Field(None, description="Only these items may be listed.")
    block: ItemIds | None = Field(None, description="These items may not be listed.")
    exclude_seen: bool = Field(False, description="Leave out the session's own items.")
    explain: bool = Field(False, description="Also give `attention`.")


class RecommendResponse(BaseModel):
    items: list[str] = Field(description="Best first.")
    scores: list[float]
    unknown_items: list[str] = Field(description="The session's items that were skipped.")
    is_fallback: bool = Field(description="No item was known, so these are the popular ones.")
    attention: list[float] | None = Field(None, description="Each click's share.")


def create_app(folder: Path) -> FastAPI:
    live = LiveModel(folder)
    monitor = Monitor(live)

    @asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        watcher = asyncio.create_task(live.watch())
        yield
        watcher.cancel()

    app = FastAPIOffline(
        title="mtaw", version=__version__, lifespan=watching, redoc_url=None, telemetry=NO_TELEMETRY
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(monitor.counting_responses)

    @app.post("/recommend", response_model=RecommendResponse)
    async def recommend(body: RecommendRequest) -> Response:
        """The best next items for one session."""
        start, recommender = time.perf_counter(), live.recommender
        session, k = list(map(str, body.session)), body.k
        if body.allow is None and body.block is None:
            pairs = await live.recommend(session, k, body.exclude_seen)
        else:
            filters = body.model_dump(include={"allow", "block", "exclude_seen"})
            (pairs,) = await asyncio.to_thread(recommender.recommend, [session], k, **filters)
        response: dict[str, Any] = {
            "items": [item for item, _ in pairs],
            "scores": [score for _, score in pairs],
            "unknown_items": pairs.unknown_items,
            "is_fallback": pairs.is_fallback,
        }
        if body.explain:
            response["attention"] = await asyncio.to_thread(recommender.attention, session)
        monitor.record(pairs, time.perf_counter() - start)
        return _json(response)

    async def recommend_directly(request: Request) -> Response:
        try:
            body = RecommendRequest.model_validate_json(await request.body())
        except ValidationError as error:
            return await explain(request, RequestValidationError(error.errors()))
        return await recommend(body)

    # The route above only generates the docs. This one serves, skipping FastAPI's request overhead.
    app.router.routes.insert(0, Route("/recommend", recommend_directly, methods=["POST"]))

    @app.get("/items")
    def items(text: Annotated[str, Query(max_length=200)] = "") -> list[str]:
        """The 30 most popular items whose ids hold the text."""
        return live.recommender.search(text, 30)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """The model in use, and why the latest one offered was refused, if it was."""
        manifest = live.recommender.manifest
        return {
            "status": "ok",
            "model": manifest["model"],
            "id": manifest["id"],
            "items": len(live.recommender.item_ids),
            "reload_error": live.reload_error,
        }

    @app.post("/reload", responses={409: {"description": "The old model stays."}})
    async def reload() -> dict[str, Any]:
        """Load the served folder again now. A change to it is also noticed within seconds."""
        try:
            await live.reload()
        except UserError as error:
            raise HTTPException(409, str(error)) from None
        return await health()

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """For Prometheus."""
        return monitor.response()

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return HTMLResponse(_file("page.html"), headers={"Content-Security-Policy": PAGE_POLICY})

    @app.get("/page.js", include_in_schema=False)
    def script() -> Response:
        return Response(_file("page.js"), media_type="text/javascript")

    @app.exception_handler(RequestValidationError)
    async def explain(_: Request, error: RequestValidationError) -> Response:
        """Report validation errors without the input, which may be large or invalid JSON."""
        causes = [{key: cause[key] for key in ("loc", "msg", "type")} for cause in error.errors()]
        return _json({"detail": causes[:10]}, 422)

    return app


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def _file(name: str) -> bytes:
    return files("mtaw.serving").joinpath(name).read_bytes()
