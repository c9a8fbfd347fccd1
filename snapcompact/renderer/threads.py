"""NumPy and ISA-L release the interpreter lock, so their work spreads over threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# The caller's thread works too.
_POOL_THREADS = min(max((os.cpu_count() or 1) - 1, 1), 7)
_MAX_JOBS_HANDED_OVER = 2 * _POOL_THREADS


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One per process: a forked child inherits the pool but none of its threads."""
    return ThreadPoolExecutor(_POOL_THREADS, "snapcompact-render")


def parallel_map(
    work: Callable[[Job], Result], jobs: Iterable[Job], count: int
) -> Iterator[Result]:
    """Results in order. The caller makes the jobs, and does those that the pool has no time for."""
    results: deque[Future[Result]] = deque()
    handed_over: list[Future[Result]] = []
    for number, job in enumerate(jobs, 1):
        handed_over = [future for future in handed_over if not future.done()]
        if number == count or len(handed_over) >= _MAX_JOBS_HANDED_OVER:
            results.append(Future())
            results[-1].set_result(work(job))
        else:
            results.append(_pool(os.getpid()).submit(work, job))
            handed_over.append(results[-1])
        while results and results[0].done():
            yield results.popleft().result()
    for future in results:
        yield future.result()
