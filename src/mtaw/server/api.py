"""The routes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.routing import Route
from starlette.types import ASGIApp

from mtaw import __version__
from mtaw.errors import UserError
from mtaw.server import monitoring, schemas
from mtaw.server.access import DOCS_FILES, guarded, has_key
from mtaw.server.bodies import ERROR_HANDLERS, MAX_BODY_BYTES, Parser, json_response
from mtaw.server.config import ServerConfig
from mtaw.server.worker import Worker

NO_TELEMETRY = dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False)
# The page may load nothing from elsewhere, and run no script but its own file.
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; form-action 'none'; frame-ancestors 'none'"
)

Endpoint = Callable[[Any], Awaitable[Any]]


def create_app(config: ServerConfig) -> ASGIApp:
    worker = Worker(config)
    app = FastAPIOffline(
        title="mtaw",
        version=__version__,
        lifespan=worker.running,
        redoc_url=None,
        static_url=DOCS_FILES,
        telemetry=NO_TELEMETRY,
        max_body_size=MAX_BODY_BYTES,
        exception_handlers=ERROR_HANDLERS,
        # This gives /docs its field for the key, which `guarded` checks.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if config.api_key else [],
    )
    _add_data_routes(app, worker)
    _add_operating_routes(app, worker, config.api_key)
    _add_page(app)
    return monitoring.counting_responses(guarded(app, config))


def _add_data_routes(app: FastAPI, worker: Worker) -> None:
    parser = Parser()

    def post(path: str, response_model: Any) -> Callable[[Endpoint], None]:
        """FastAPI's route only makes the docs. A plain one serves, at a fraction of its cost."""

        def add(endpoint: Endpoint) -> None:
            parse = endpoint.__annotations__["body"].parse

            async def serve(request: Request) -> Response:
                body = await parser.parse(parse, await request.body())
                return json_response(await endpoint(body))

            app.post(path, response_model=response_model)(endpoint)
            app.router.routes.insert(0, Route(path, serve, methods=["POST"]))

        return add

    @post("/events", dict[str, int])
    async def events(body: schemas.Events) -> Any:
        """Store events. Once this has answered, every worker's lists reflect them."""
        await worker.append(body.events)
        return {"accepted": len(body.events)}

    @post("/similar", schemas.ItemList)
    async def similar(body: schemas.SimilarQuery) -> Any:
        """An item's neighbours."""
        return await worker.answer(body)

    @post("/rerank", schemas.ItemList)
    async def rerank(body: schemas.RerankQuery) -> Any:
        """Every item that is given, in the best order for the session."""
        return await worker.answer(body)

    @post("/recommend", schemas.ItemList | schemas.ItemLists)
    async def recommend(body: schemas.RecommendQuery) -> Any:
        """The best next items for one session, or for each of several."""
        start = time.perf_counter()
        answer = await worker.answer(body)
        monitoring.SECONDS.observe(time.perf_counter() - start)
        return answer

    @app.get("/items")
    async def items(query: Annotated[schemas.SearchQuery, Query()]) -> list[Any]:
        """The 30 most popular items whose ids or titles hold the text."""
        return await worker.answer(query)

    @app.delete("/visitors/{visitor:path}")
    async def forget(visitor: str) -> dict[str, int]:
        """Delete a visitor's events from the log and from every worker."""
        return {"deleted": await worker.erase(visitor)}


def _add_operating_routes(app: FastAPI, worker: Worker, api_key: str | None) -> None:
    reloading = asyncio.Lock()  # waiting reloads must not take all of asyncio's threads

    @app.get("/health")
    async def health(request: Request) -> dict[str, Any]:
        """The model in use, and what fails. Without the key, the status alone."""
        health = worker.health()
        return health if has_key(request.scope, api_key) else {"status": health["status"]}

    @app.post("/reload", responses={409: {"description": "The old model stays."}})
    async def reload() -> dict[str, Any]:
        """Load the served folder again now. Every worker also notices a change within seconds."""
        try:
            async with reloading:
                await asyncio.to_thread(worker.model.reload)
        except UserError as error:
            raise HTTPException(409, str(error)) from None
        return worker.health()

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(monitoring.exposition(worker.health()), media_type=CONTENT_TYPE_LATEST)


def _add_page(app: FastAPI) -> None:
    html, script = ((files("mtaw.server") / name).read_bytes() for name in ("page.html", "page.js"))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": PAGE_POLICY})

    @app.get("/page.js", include_in_schema=False)
    async def page_script() -> Response:
        return Response(script, media_type="text/javascript")
