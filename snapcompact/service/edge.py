"""What every request passes through: access checks, error answers, metrics and one log line."""

import time

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from snapcompact.errors import BusyError, SnapcompactError, StoreError
from snapcompact.service import mcp
from snapcompact.service.access import authorize, proxy_prefix
from snapcompact.service.context import Context
from snapcompact.service.logs import log
from snapcompact.service.problems import problem_response

CLIENT_CLOSED = 499
LARGE_ANSWER_BYTES = 256 * 1024
# Transcripts must not linger in a browser's cache, be run as a page or be embedded elsewhere.
PRIVATE_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class Edge:
    """Plain ASGI middleware, so that streams pass through unbuffered."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        context, connection = self._context, HTTPConnection(scope)
        started, status = time.perf_counter(), 0

        async def respond(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status = message["status"]
                if not proxy_prefix(scope):
                    message["headers"] = [*message.get("headers", ()), *PRIVATE_HEADERS]
            elif len(message.get("body", b"")) > LARGE_ANSWER_BYTES and not message.get(
                "more_body"
            ):
                # The server would buffer it and forget it. Sending the end waits for the client.
                context.bodies.hold(connection, len(message["body"]))
                await send({**message, "more_body": True})
                message = {"type": message["type"]}
            await send(message)

        try:
            if (tenant := authorize(connection, context.tenants_by_key)) is not None:
                connection.state.caller = context.callers[tenant]
            await self._app(scope, receive, respond)
        except ClientDisconnect:
            pass
        except Exception as error:
            if status:
                raise  # Part of the answer is out; only a broken connection can tell the client.
            await problem_response(self._explain(error))(scope, receive, respond)
        finally:
            context.bodies.release(connection)
            self._observe(scope, status or CLIENT_CLOSED, time.perf_counter() - started)
        return None

    def _explain(self, error: Exception) -> SnapcompactError:
        if isinstance(error, StoreError):
            self._context.metrics.store_errors.inc()
        if isinstance(error, SnapcompactError):
            return error
        log("unexpected failure", error=error)
        if isinstance(error, MemoryError):
            return BusyError("the service is out of memory; retry, send less or give it more")
        return SnapcompactError("this is a bug in snapcompact; its log says where")

    def _observe(self, scope: Scope, status: int, seconds: float) -> None:
        route = _route(scope)
        self._context.metrics.requests.labels(route, status).inc()
        self._context.metrics.request_seconds.labels(route).observe(seconds)
        if route not in ("/healthz", "/metrics"):
            method, duration_ms = scope.get("method"), round(seconds * 1000, 1)
            log("request", method=method, route=route, status=status, duration_ms=duration_ms)


def _route(scope: Scope) -> str:
    """A template: real paths hold archive ids, and queries hold searches and keys."""
    if scope["path"] == mcp.PATH:
        return mcp.PATH
    return proxy_prefix(scope) or getattr(scope.get("route"), "path", "none")
