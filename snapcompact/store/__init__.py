"""Where pages and their exact source are kept: Redis if it is configured, else SQLite."""

import hashlib
import os
from functools import lru_cache

from snapcompact.settings import Settings
from snapcompact.store.base import Kind, Store

__all__ = ["Kind", "Store", "open_store", "tenants_by_key"]


def open_store(settings: Settings) -> Store:
    """Connects on first use. With API keys set, it holds the archives of the first key."""
    tenant = next(iter(tenants_by_key(settings).values()), "")
    return _backend(settings, os.getpid()).scoped(tenant)


def tenants_by_key(settings: Settings) -> dict[str, str]:
    """Each of the comma-separated API keys, with the name that its records are kept under."""
    listed = settings.api_key.get_secret_value().split(",") if settings.api_key else []
    keys = filter(None, map(str.strip, listed))
    return {key: hashlib.sha256(f"tenant {key}".encode()).hexdigest()[:24] for key in keys}


@lru_cache(maxsize=16)
def _backend(settings: Settings, pid: int) -> Store:
    """Cached by process id too, because a connection must not cross a fork."""
    ttl_seconds, max_bytes = settings.ttl_seconds, settings.max_store_bytes
    if settings.redis_url:
        from snapcompact.store.redis import RedisStore

        url = settings.redis_url.get_secret_value()
        return RedisStore(url, ttl_seconds=ttl_seconds, max_bytes=max_bytes)

    from snapcompact.store.sqlite import SqliteStore

    return SqliteStore(settings.data_dir, ttl_seconds=ttl_seconds, max_bytes=max_bytes)
