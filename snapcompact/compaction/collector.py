"""Keeps Python's cycle collector out of the work on a very long history."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from snapcompact.compaction.target import Target
from snapcompact.formats import Json

_MANY_MESSAGES = 2000


@contextmanager
def collector_paused(source: str | Json, target: Target) -> Iterator[None]:
    """Each message makes a dozen objects and no cycle; scanning them takes a third of the time.

    Whoever paused the collector resumes it, so overlapping calls cannot keep it off.
    """
    history = None if isinstance(source, str) else source.get(target.adapter.history_key)
    pauses = isinstance(history, list) and len(history) > _MANY_MESSAGES and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()
