"""What routes share: `Context` for the whole process, `Caller` for one API key."""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, TypeVar

import xxhash
from fastapi import Depends, Request
from starlette.requests import HTTPConnection

from snapcompact.compaction import Compactor, Report
from snapcompact.errors import StoreError
from snapcompact.service.bodies import Bodies
from snapcompact.service.events import Event, Via, write_event
from snapcompact.service.logs import log
from snapcompact.service.metrics import Metrics
from snapcompact.service.workers import Workers
from snapcompact.settings import Settings
from snapcompact.sidecar.answers import Usage
from snapcompact.store import Store, open_store, tenants_by_key

T = TypeVar("T")

# A body over this share of the largest allowed is large.
LARGE_SHARE = 1 / 8
LOGGED_FIGURES = ("via", "model", "api", "pages", "tokens_before", "tokens_after", "usage")


class _LargeBodyError(Exception):
    """A compressed body turned out to be large."""


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = open_store(settings)
        self.metrics = Metrics()
        self.bodies = Bodies(settings.max_body_bytes)
        # Three queues, so that recall never waits behind a compaction, nor a small compaction
        # behind a large one. Work takes many times a body's size, so large bodies go one by one.
        self.compacting = Workers(max_jobs=settings.max_jobs)
        self.compacting_large = Workers(max_jobs=settings.max_jobs, threads=1)
        self.reading = Workers(max_jobs=settings.max_jobs)
        self.tenants_by_key = tenants_by_key(settings)
        self.callers = {
            tenant: Caller(self, tenant, store, Compactor(store, settings))
            for tenant in self.tenants_by_key.values() or [""]
            for store in [self.store.scoped(tenant)]
        }

    def close(self) -> None:
        self.compacting.close()
        self.compacting_large.close()
        self.reading.close()
        self.store.close()


@dataclass(frozen=True)
class Caller:
    context: Context
    tenant: str
    store: Store
    compactor: Compactor

    async def process_body(
        self, request: Request, body: bytes, work: Callable[[bytes], T], *, variant: Hashable = None
    ) -> T:
        """Runs `work` on the decompressed body in a worker thread, or raises `BusyError`.

        Concurrent requests with the same key, URL, body and `variant` share one run.
        """
        context, encoding = self.context, request.headers.get("content-encoding")
        url = request.scope["path"], request.scope["query_string"]
        key = self.tenant, url, encoding, variant, xxhash.xxh3_128_digest(body)
        large_bytes = context.settings.max_body_bytes * LARGE_SHARE

        def job(most_bytes: float = math.inf) -> T:
            plain = context.bodies.decompress(body, encoding)
            if len(plain) > most_bytes:
                raise _LargeBodyError
            return work(plain)

        if len(body) <= large_bytes:
            with suppress(_LargeBodyError):
                small = partial(job, large_bytes)
                return await context.compacting.run(small, key=key, request=request)
        return await context.compacting_large.run(job, key=key, request=request)

    def record(
        self, report: Report, *, via: Via, archive: str | None, usage: Usage | None = None
    ) -> None:
        """Blocking. Counts a request and, if it was compacted, adds it to the event log."""
        event = Event.of(report, via=via, archive=archive, usage=usage)
        self.context.metrics.count(event)
        if not event.applied:
            return
        figures = asdict(event)
        log("compacted", **{name: figures[name] for name in LOGGED_FIGURES})
        try:
            write_event(self.store, event)
        except StoreError as error:
            self.context.metrics.store_errors.inc()
            log("store unavailable", error=error, detail=str(error))


async def caller_of(connection: HTTPConnection) -> Caller:
    caller: Caller = connection.state.caller
    return caller


CurrentCaller = Annotated[Caller, Depends(caller_of)]
