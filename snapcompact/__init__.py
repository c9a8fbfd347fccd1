"""Draw the old turns of an LLM agent as dense PNG pages."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from snapcompact.errors import SnapcompactError

if TYPE_CHECKING:
    from snapcompact.clients import AsyncClient, Client
    from snapcompact.clients.wrap import wrap
    from snapcompact.compaction.library import compact, open_archive, render

__all__ = ["AsyncClient", "Client", "SnapcompactError", "compact", "open_archive", "render", "wrap"]

# Loaded on first use, so that `snapcompact --help` imports neither NumPy nor an HTTP client.
_HOMES = {
    "AsyncClient": "snapcompact.clients",
    "Client": "snapcompact.clients",
    "compact": "snapcompact.compaction.library",
    "open_archive": "snapcompact.compaction.library",
    "render": "snapcompact.compaction.library",
    "wrap": "snapcompact.clients.wrap",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'snapcompact' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
