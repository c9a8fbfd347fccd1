"""The app for a process that does nothing else, and so may be tuned as a whole."""

import ctypes
import gc
import logging
import platform

from fastapi import FastAPI

from snapcompact.service.app import create_app
from snapcompact.settings import Settings

_M_ARENA_MAX = -8


def create_worker_app(settings: Settings | None = None) -> FastAPI:
    if platform.libc_ver()[0] == "glibc":
        # Or each thread gets a heap of its own, which stays as large as its largest work.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    logging.captureWarnings(True)
    app = create_app(settings)
    # Or each full collection would stop all streams to walk everything that was imported.
    gc.freeze()
    return app
