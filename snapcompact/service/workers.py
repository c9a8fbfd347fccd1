"""Blocking work, off the event loop, with a bounded queue."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from starlette.requests import ClientDisconnect, Request

from snapcompact.errors import BusyError

T = TypeVar("T")

# More would only contend for the interpreter lock; `serve --workers` uses more cores.
THREADS = 4


@dataclass
class Job:
    outcome: asyncio.Future[Any]
    queued: Future[Any]
    waiters: int = 0


class Workers:
    """Used from the event loop's thread only, so it needs no lock."""

    def __init__(self, *, max_jobs: int, threads: int = THREADS) -> None:
        self._max_jobs = max_jobs
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="snapcompact")
        self._jobs: dict[Hashable, Job] = {}

    async def run(
        self, work: Callable[[], T], *, key: Hashable = None, request: Request | None = None
    ) -> T:
        """Concurrent calls with an equal `key` share one run, and so one result object.

        If the client of `request` (whose body must have been read) hangs up, this raises
        `ClientDisconnect`, and work that has not started and that nobody else wants is dropped.
        """
        key = object() if key is None else key
        job = self._jobs.get(key) or self._submit(key, work)
        job.waiters += 1
        hangup = asyncio.create_task(_hangup(request))
        try:
            await asyncio.wait([job.outcome, hangup], return_when=asyncio.FIRST_COMPLETED)
            if not job.outcome.done():
                raise ClientDisconnect
            return cast(T, job.outcome.result())
        finally:
            hangup.cancel()
            job.waiters -= 1
            if not job.waiters and job.queued.cancel():
                del self._jobs[key]
            # The job holds its error, and the error this frame. As a cycle, they would keep a
            # refused body in memory until the collector's next full pass.
            del job

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _submit(self, key: Hashable, work: Callable[[], Any]) -> Job:
        if len(self._jobs) >= self._max_jobs:
            raise BusyError(
                f"{self._max_jobs} jobs are already in progress; retry shortly or add workers"
            )

        def finish(outcome: asyncio.Future[Any]) -> None:
            if not outcome.cancelled():
                del self._jobs[key]
                outcome.exception()  # Marks it as seen, in case every waiter has left.

        # The pool keeps a cancelled entry until its turn, so the entry must not hold the body.
        holder = [work]
        queued = self._pool.submit(lambda: holder.pop()())
        queued.add_done_callback(lambda _: holder.clear())
        job = self._jobs[key] = Job(asyncio.wrap_future(queued), queued)
        job.outcome.add_done_callback(finish)
        return job


async def _hangup(request: Request | None) -> None:
    if request is None:
        await asyncio.Event().wait()
    while request and (await request.receive())["type"] != "http.disconnect":
        pass
