"""Puts the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from snapcompact.service import (
    archives,
    compact,
    inspector,
    mcp,
    openapi,
    problems,
    proxy,
    status,
)
from snapcompact.service.context import Context
from snapcompact.service.edge import Edge
from snapcompact.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    context = Context(settings or Settings.from_env())
    mcp_server = mcp.create_server(mcp.http_caller)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        try:
            async with mcp_server.session_manager.run():
                yield
        finally:
            context.close()

    app = FastAPI(
        title="snapcompact",
        summary="Draws an LLM agent's old turns as dense PNG pages.",
        version=version("snapcompact"),
        lifespan=lifespan,
        # FastAPI's documentation pages load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Its built-in traces and logs would carry query strings and exception messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "operation_spans": False},
        exception_handlers={
            RequestValidationError: problems.on_invalid_parameter,
            HTTPException: problems.on_no_route,
        },
    )
    app.state.context = context
    app.add_middleware(Edge, context=context)
    app.add_route(mcp.PATH, mcp.http_endpoint(mcp_server), ["POST"], include_in_schema=False)
    # The proxy's routes are matched first, since they carry the most requests.
    for module in (proxy, compact, archives, status, inspector):
        app.include_router(module.router)
    describe = app.openapi
    app.openapi = cache(lambda: openapi.completed(describe()))  # type: ignore[method-assign]
    return app
