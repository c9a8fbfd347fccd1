"""`/anthropic`, `/openai` and `/gemini`: the vendors' own APIs, with long histories compacted."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from fastapi import APIRouter, FastAPI, WebSocket

from snapcompact.service.problems import Problem
from snapcompact.service.proxy.relay import Proxy, Relay
from snapcompact.service.proxy.upstream import VENDORS

__all__ = ["router"]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Proxy]]:
    proxy = Proxy(app.state.context)
    async with aclosing(proxy.upstreams):
        yield {"proxy": proxy}


async def refuse_websocket(websocket: WebSocket) -> None:
    """Codex tries a WebSocket first, and takes 426 as its cue to use HTTP."""
    problem = Problem(title="Upgrade required", status=426, detail="use HTTP, not a WebSocket")
    await websocket.send_denial_response(problem.response())


router = APIRouter(lifespan=lifespan)
for vendor in VENDORS:
    path = f"/{vendor}/{{path:path}}"
    router.add_route(path, Relay(vendor), include_in_schema=False)  # type: ignore[arg-type]
    router.add_websocket_route(path, refuse_websocket)
