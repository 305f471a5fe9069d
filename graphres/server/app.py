"""Builds the HTTP server and runs it."""

import socket
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.requests import HTTPConnection
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from graphres.core.errors import Conflict, Gone, GraphresError, NotFound
from graphres.ledger import CachedLedger
from graphres.model import schema
from graphres.project import Project, fastpath_of
from graphres.server import api, browser
from graphres.server.guard import LOOPBACK, PRIVATE, Guard

_STATUSES: dict[type[Exception], int] = {NotFound: 404, Conflict: 409, Gone: 410}

# The columns by which lookups and explanations find the rows of each kind of table.
_INDEXED = {
    "members": ("id", "pid", "vid", "household_pid"),
    "entities": ("pid", "household_pid"),
    "changes": ("pid", "other_pid"),
    **dict.fromkeys(("pids", "values"), ("pid",)),
    **dict.fromkeys(("links", "matches", "rules", "refusals"), ("src", "dst")),
    **dict.fromkeys(("scores", "weak_scores", "affinities"), ("src",)),
    **{"records": ("id",), "features": ("vid",), "tenure": ("digest",)},
}


class _TokenInOpenApi(HTTPBearer):
    """Declares the bearer token in the OpenAPI schema. It checks nothing: `Guard` does that."""

    async def __call__(self, request: HTTPConnection) -> None:
        return None


def make_app(config_file: Path, token: str) -> FastAPI:
    """Return the application for a project: the API, the browser and the guard in front of them."""
    # The interactive docs are off, because they would load scripts from another site.
    app = FastAPI(title="graphres", version=version("graphres"), docs_url=None, redoc_url=None)
    app.state.project = Project(config_file, _warm_up)
    with suppress(NotFound):  # it may be started before the first run
        app.state.project.ledger()
    needs_token = [Depends(_TokenInOpenApi(scheme_name="token"))]
    for router in (api.router, browser.router):
        app.include_router(router, prefix=PRIVATE.rstrip("/"), dependencies=needs_token)
    browser.add_pages(app)
    app.add_middleware(Guard, token=token)
    for kind in (GraphresError, RequestValidationError, OSError):
        app.add_exception_handler(kind, _error_response)

    @app.get("/health", tags=["read"])
    async def health() -> dict[str, str]:
        """Answers while the server is up. It needs no token."""
        return {"status": "ok"}

    return app


def _warm_up(ledger: CachedLedger) -> None:
    """Prepare a new run for serving. The index of words waits for the first search, as making it would slow others."""
    for table in schema.tables_named(ledger.manifest.tables):
        for column in _INDEXED.get(table.name.partition("/")[0], ()):
            ledger.index(table, column)
    fastpath_of(ledger)


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    """Turn an error into a JSON response with the fitting status."""
    if isinstance(error, RequestValidationError):
        # A body that may be one object or a list fails as both. Prefer a fault that is not about which it is.
        fault = max(error.errors(), key=lambda fault: fault["type"] not in ("list_type", "model_attributes_type"))
        place = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
        return JSONResponse({"detail": f"{place.encode(errors='replace').decode()}: {fault['msg']}."}, 422)
    if isinstance(error, OSError):
        return JSONResponse({"detail": f"The store cannot be used: {error.strerror}. Nothing was stored."}, 503)
    return JSONResponse({"detail": str(error)}, _STATUSES.get(type(error), 400))


def listen(port: int) -> socket.socket:
    """Return a socket that listens on loopback."""
    try:
        listener = socket.create_server((LOOPBACK[0], port))
    except OSError as error:
        raise GraphresError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits 40 ms behind its headers
    return listener


def run_server(app: FastAPI, listener: socket.socket) -> None:
    """Serve until interrupted. There is no access log, because a path can hold personal data."""
    uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning", server_header=False)).run([listener])
