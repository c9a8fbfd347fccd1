"""NumPy and ISA-L release the interpreter lock, so their work spreads over threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_MAX_THREADS = 8


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One per process: a forked child inherits the pool but none of its threads."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS), "snapcompact-render")


def parallel_map(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    return _pool(os.getpid()).map(work, jobs) if len(jobs) > 1 else map(work, jobs)
