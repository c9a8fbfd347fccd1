"""Carries one request to its upstream and the answer back."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Coroutine, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from snapcompact.errors import BusyError, SnapcompactError
from snapcompact.service.context import Caller, Context
from snapcompact.service.logs import log
from snapcompact.service.proxy.upstream import Upstreams, forwarded
from snapcompact.sidecar import Attempt, Exchange, Rewriter, recognise
from snapcompact.sidecar.exchange import Step

# Sending the original instead costs the conversation its prompt cache, so a worker is worth a wait.
WORKER_WAIT_SECONDS = 10.0
WORKER_POLL_SECONDS = 0.05


class Proxy:
    """What all relays of one process share."""

    def __init__(self, context: Context) -> None:
        self.upstreams = Upstreams(context.settings)
        self.rewriters = {
            caller.tenant: Rewriter(
                caller.compactor.compact, store=caller.store, settings=context.settings
            )
            for caller in context.callers.values()
        }
        self._retries = context.metrics.counter(
            "proxy_retries", "Second tries after a vendor's refusal", "cause", "outcome"
        )

    def record(self, caller: Caller, exchange: Exchange) -> None:
        outcome, metrics = exchange.finish(), caller.context.metrics
        if outcome.retried_for:
            result = "accepted" if outcome.accepted else "refused"
            self._retries.labels(outcome.retried_for, result).inc()
            log("retried", cause=outcome.retried_for, outcome=result)
        if error := outcome.error:
            metrics.compactions.labels("proxy", "failed").inc()
            detail = str(error) if isinstance(error, SnapcompactError) else None
            log("compaction failed", error=error, detail=detail)
        if outcome.endpoint.counts_tokens or not outcome.accepted:
            return
        if outcome.report and outcome.report.applied:
            caller.record(outcome.report, via="proxy", archive=outcome.archive, usage=outcome.usage)
            return
        if not error:
            metrics.compactions.labels("proxy", "unchanged").inc()
        if outcome.usage:
            metrics.count_usage(outcome.usage)


@dataclass(frozen=True)
class Relay:
    """A bare ASGI app, since FastAPI's request handling would be most of a relay's cost."""

    vendor: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        proxy: Proxy = request.state.proxy
        caller: Caller = request.state.caller
        url = proxy.upstreams.url(self.vendor, scope["raw_path"], scope["query_string"])
        outgoing = partial(httpx2.Request, request.method, url, headers=forwarded(scope["headers"]))
        endpoint = recognise(request.method, url)
        size_bytes = int(request.headers.get("content-length", 0))
        uploaded = asyncio.Event()

        def deliver(answer: Awaitable[httpx2.Response]) -> Awaitable[None]:
            return _until_hangup(self._deliver(request, answer, send), receive, uploaded)

        if endpoint is None or size_bytes > caller.context.settings.max_body_bytes:
            if endpoint:
                caller.context.metrics.compactions.labels("proxy", "failed").inc()
                log("compaction failed", detail="the body is over SNAPCOMPACT_MAX_BODY_BYTES")
            if size_bytes or "transfer-encoding" in request.headers:
                answer = proxy.upstreams.send(outgoing(content=_upload(request, uploaded)))
            else:
                uploaded.set()
                answer = proxy.upstreams.send(outgoing())
            return await deliver(answer)

        body = await caller.context.bodies.read(request)
        uploaded.set()
        exchange = Exchange(
            proxy.rewriters[caller.tenant],
            endpoint,
            outgoing(content=body),
            send=proxy.upstreams.send,
            run=partial(_run, caller, request, body),
        )
        try:
            return await deliver(exchange.answer())
        finally:
            if exchange.was_measured:
                await asyncio.to_thread(proxy.record, caller, exchange)
            else:
                proxy.record(caller, exchange)

    async def _deliver(
        self, request: Request, answer: Awaitable[httpx2.Response], send: Send
    ) -> None:
        response = await answer
        try:
            headers = request.state.proxy.upstreams.returned(self.vendor, response, request)
            await send(
                {"type": "http.response.start", "status": response.status_code, "headers": headers}
            )
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})
        finally:
            await response.aclose()


async def _run(
    caller: Caller, request: Request, body: bytes, step: Step, variant: Hashable
) -> Attempt | None:
    deadline = time.monotonic() + WORKER_WAIT_SECONDS
    while True:
        try:
            return await caller.process_body(request, body, step, variant=variant)
        except BusyError:
            if time.monotonic() >= deadline:
                raise
        except ClientDisconnect:
            raise asyncio.CancelledError from None  # Not a failure to send the original for.
        await asyncio.sleep(WORKER_POLL_SECONDS)


async def _upload(request: Request, uploaded: asyncio.Event) -> AsyncIterator[bytes]:
    async for chunk in request.stream():
        yield chunk
    uploaded.set()


async def _until_hangup(
    work: Coroutine[Any, Any, None], receive: Receive, uploaded: asyncio.Event
) -> None:
    """A caller who leaves closes the upstream connection, which stops the vendor's meter."""

    async def cancel_on_hangup(task: asyncio.Task[None]) -> None:
        await uploaded.wait()
        while (await receive())["type"] != "http.disconnect":
            pass
        task.cancel()

    task = asyncio.create_task(work)
    watcher = asyncio.create_task(cancel_on_hangup(task))
    try:
        await asyncio.wait([task])
    finally:
        watcher.cancel()
        task.cancel()
    if task.cancelled():
        raise ClientDisconnect
    try:
        task.result()
    finally:
        # The exception refers to this frame, and that cycle would keep the body alive.
        del task, watcher
