"""An upstream that checks nothing and answers at once, so that only the proxy is measured."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

from snapcompact.service.proxy.upstream import VENDORS
from tests.support.servers import serve

# In the answer: the size of the request, by which a caller can tell that it was rewritten.
SIZE_HEADER = "x-received-bytes"
# In the request: asks for a stream of this many events, `EVENT_SECONDS` apart.
EVENTS_HEADER = "x-events"
EVENT = b'data: {"type":"ping"}\n\n'
EVENT_SECONDS = 0.02

app = FastAPI()


@app.post("/{path:path}")
async def answer(request: Request) -> Response:
    headers = {SIZE_HEADER: str(len(await request.body()))}
    if events := int(request.headers.get(EVENTS_HEADER, 0)):
        return StreamingResponse(_stream(events), 200, headers, "text/event-stream")
    return Response(b"{}", 200, headers, "application/json")


async def _stream(events: int) -> AsyncIterator[bytes]:
    for _ in range(events):
        yield EVENT
        await asyncio.sleep(EVENT_SECONDS)


@contextmanager
def upstreams() -> Iterator[dict[str, str]]:
    """Runs it on loopback, and yields the settings that send every vendor's requests to it."""
    # It closes idle connections as soon as most self-hosted servers do.
    with serve(app, http="auto", timeout_keep_alive=5) as url:
        yield {f"upstream_{vendor}": url for vendor in VENDORS}
