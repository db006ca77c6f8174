"""Who may ask: the checks of a request's host, origin and key."""

import hmac

from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mtaw.server.config import ServerConfig

# Every other path needs the key. Without it, /health gives the status alone.
OPEN_PATHS = {"/", "/page.js", "/docs", "/openapi.json", "/health"}
DOCS_FILES = "/static-offline-docs"


def guarded(app: ASGIApp, config: ServerConfig) -> ASGIApp:
    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(scope, config) if scope["type"] == "http" else None
        await (refusal or app)(scope, receive, send)

    outer: ASGIApp = checked
    if config.origins:
        outer = CORSMiddleware(outer, config.origins, ["GET", "POST"], ["Authorization"])
    if config.is_on_loopback and not config.behind_proxy:
        # Otherwise any web page could reach it, through a name that resolves to this machine.
        hosts = ["127.0.0.1", "localhost", "[::1]", config.host]
        outer = TrustedHostMiddleware(outer, hosts, www_redirect=False)
    return outer


def has_key(scope: Scope, key: str | None) -> bool:
    if not key:
        return True
    scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), key.encode())


def _refusal(scope: Scope, config: ServerConfig) -> JSONResponse | None:
    if scope["method"] != "GET" and _is_from_foreign_page(dict(scope["headers"]), config.origins):
        return JSONResponse({"detail": "That page's origin was not named with --origin."}, 403)
    path = scope["path"]
    if has_key(scope, config.api_key) or path in OPEN_PATHS or path.startswith(f"{DOCS_FILES}/"):
        return None
    detail = "Send this server's MTAW_API_KEY in the header `Authorization: Bearer <key>`."
    return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _is_from_foreign_page(headers: dict[bytes, bytes], origins: tuple[str, ...]) -> bool:
    """CORS only hides the answer: a browser would still post another site's events."""
    origin = headers.get(b"origin")
    if origin is None or "*" in origins or origin.decode("latin-1") in origins:
        return False
    is_own = origin.partition(b"://")[2] == headers.get(b"host")
    return not is_own and headers.get(b"sec-fetch-site") != b"same-origin"  # if a proxy renamed it
