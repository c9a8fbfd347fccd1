"""The shared store: Redis 6.2 or later, a single server or a cluster.

Records are plain strings with an expiry, spread over a cluster's slots. A small ledger in one
slot holds their sizes and order of use, so that the size cap needs no server setting and pages
go before sources. The ledger is written first: after a crash it may name a record that does not
exist, which costs nothing, since that entry is evicted like any other.
"""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from typing import Any

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from snapcompact.errors import StoreError
from snapcompact.store.base import Kind
from snapcompact.store.records import HEADER_BYTES, MAX_EVENTS, RecordStore, seal, unseal

TIMEOUT_SECONDS = 2.0
FAIL_FAST_SECONDS = 3.0
OOM_HEADROOM_BYTES = 1024 * 1024

LEDGER = [f"{{snapcompact}}:ledger:{part}" for part in ("page", "source", "sizes")]
PRELUDE = """
local queues, sizes = {page = KEYS[1], source = KEYS[2]}, KEYS[3]
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local victims = {}
local function total() return tonumber(redis.call('HGET', sizes, 'total') or 0) end
local function forget(kind, name)
    redis.call('ZREM', queues[kind], name)
    local size = redis.call('HGET', sizes, name)
    if size then
        redis.call('HDEL', sizes, name)
        redis.call('HINCRBY', sizes, 'total', '-' .. size)
    end
end
local function evict(kind, max_bytes)
    while total() > max_bytes do
        local name = redis.call('ZRANGE', queues[kind], 0, 0)[1]
        if not name then return end
        forget(kind, name)
        victims[#victims + 1] = name
    end
end
"""
# kind, ttl, max bytes, then a name and a size for each record. Returns the names to delete.
RESERVE = """
for kind, queue in pairs(queues) do
    for _, name in ipairs(redis.call('ZRANGEBYSCORE', queue, 0, now, 'LIMIT', 0, 1000)) do
        forget(kind, name)
    end
end
for i = 4, #ARGV, 2 do
    redis.call('ZADD', queues[ARGV[1]], now + ARGV[2], ARGV[i])
    if redis.call('HSETNX', sizes, ARGV[i], ARGV[i + 1]) == 1 then
        redis.call('HINCRBY', sizes, 'total', ARGV[i + 1])
    end
end
evict('page', tonumber(ARGV[3]))
evict('source', tonumber(ARGV[3]))
return victims
"""
# kind, ttl, names
RENEW = "for i = 3, #ARGV do redis.call('ZADD', queues[ARGV[1]], 'XX', now + ARGV[2], ARGV[i]) end"
# kind, names
FORGET = "for i = 2, #ARGV do forget(ARGV[1], ARGV[i]) end"
# bytes to free. Returns the names to delete.
SHED_PAGES = "evict('page', total() - ARGV[1]) return victims"

# redis-py types every reply as "a value or an awaitable", and its two clients share no base.
Client = Any


class Link:
    """A lazy client. After a failure, calls fail at once for a while instead of each waiting."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._lock = threading.Lock()
        self._client: Client = None
        self._failure: str | None = None
        self._retry_at = 0.0

    @contextmanager
    def open(self) -> Iterator[Client]:
        try:
            yield self._connected()
        except exceptions.OutOfMemoryError as error:
            raise StoreError(
                "Redis is out of memory; keep SNAPCOMPACT_MAX_STORE_BYTES below its maxmemory"
            ) from error
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            raise self._failed(error) from error
        self._failure = None

    def close(self) -> None:
        with self._lock:
            if self._client is not None:
                self._client.close()
            self._client = None

    def _connected(self) -> Client:
        with self._lock:
            if self._failure:
                if time.monotonic() < self._retry_at:
                    raise StoreError(self._failure)
                # This call is the probe; the others keep failing fast until it succeeds.
                self._retry_at = time.monotonic() + FAIL_FAST_SECONDS
            if self._client is None:
                try:
                    self._client = _connect(self._url)
                except Exception as error:  # A bad URL raises ValueError or TypeError.
                    raise self._failed(error) from error
            return self._client

    def _failed(self, error: Exception) -> StoreError:
        # Only the error's type is named: its text can hold the URL or a command's arguments.
        message = (
            f"cannot use Redis ({type(error).__name__}); check the server and SNAPCOMPACT_REDIS_URL"
        )
        if isinstance(error, exceptions.ReadOnlyError):
            # After a failover the same address leads to the new primary, but only a new connection.
            self._client = None
        elif not isinstance(error, exceptions.ResponseError):
            self._failure, self._retry_at = message, time.monotonic() + FAIL_FAST_SECONDS
        return StoreError(message)


def _connect(url: str) -> Client:
    options: dict[str, Any] = {
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "socket_read_size": 256 * 1024,
        "protocol": 2,
    }
    client: Client = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **options)
    if b"cluster" not in client.execute_command("HELLO"):
        return client
    client.close()
    # One retry follows a slot that has moved.
    return redis.RedisCluster.from_url(url, retry=Retry(NoBackoff(), 1), **options)


class RedisStore(RecordStore):
    def __init__(self, url: str, *, ttl_seconds: int, max_bytes: int) -> None:
        super().__init__(ttl_seconds=ttl_seconds, max_bytes=max_bytes)
        self._link = Link(url)

    def get(self, kind: Kind, keys: Sequence[str]) -> list[bytes | None]:
        names = [self._name(kind, key) for key in keys]
        with self._link.open() as client:
            payloads = self._read(client, names)
            self._renew(client, kind, list(compress(names, (p is not None for p in payloads))))
        return payloads

    def touch(self, kind: Kind, keys: Sequence[str]) -> list[bool]:
        names = [self._name(kind, key) for key in keys]
        with self._link.open() as client:
            found = _batch(client, [("EXISTS", name) for name in names])
            self._renew(client, kind, list(compress(names, found)))
        return [bool(exists) for exists in found]

    def add(self, kind: Kind, records: Mapping[str, bytes]) -> dict[str, bytes]:
        size_bytes = sum(len(payload) + HEADER_BYTES for payload in records.values())
        self._check_room(kind, size_bytes)
        named = {self._name(kind, key): payload for key, payload in records.items()}
        with self._link.open() as client:
            while True:
                try:
                    return dict(zip(records, self._write(client, kind, named), strict=True))
                except exceptions.OutOfMemoryError:
                    # The server's own limit came before ours: pages make way for sources.
                    wanted_bytes = 2 * size_bytes + OOM_HEADROOM_BYTES
                    if kind == "page" or not (pages := _run(client, SHED_PAGES, wanted_bytes)):
                        raise
                    _remove(client, pages)

    def delete(self, kind: Kind, keys: Sequence[str]) -> None:
        names = [self._name(kind, key) for key in keys]
        with self._link.open() as client:
            _remove(client, names)
            _run(client, FORGET, kind, *names)

    def log_event(self, event: bytes) -> None:
        name = self._events_name()
        commands = [
            ("LPUSH", name, event),
            ("LTRIM", name, 0, MAX_EVENTS - 1),
            ("EXPIRE", name, self._ttl_seconds),
        ]
        with self._link.open() as client:
            _batch(client, commands)

    def recent_events(self) -> list[bytes]:
        with self._link.open() as client:
            return list(client.lrange(self._events_name(), 0, -1))

    def close(self) -> None:
        self._link.close()

    def _events_name(self) -> str:
        return f"snapcompact:{self._tenant}:events"

    def _read(self, client: Client, names: Sequence[str]) -> list[bytes | None]:
        """Also removes damaged records, so that good copies can take their place."""
        records = _batch(client, [("GET", name) for name in names])
        payloads = list(map(unseal, names, records))
        read = zip(names, records, payloads, strict=True)
        _remove(client, [name for name, raw, data in read if raw is not None and data is None])
        return payloads

    def _write(self, client: Client, kind: Kind, payloads: Mapping[str, bytes]) -> list[bytes]:
        sizes = [x for name, data in payloads.items() for x in (name, len(data) + HEADER_BYTES)]
        victims = _run(client, RESERVE, kind, self._ttl_seconds, self._max_bytes, *sizes)
        _remove(client, victims)
        evicted = {name.decode() for name in victims}
        kept = dict(payloads)
        # One at a time: a pipeline carries on past an error and has no order across a cluster,
        # so an archive's index could land without the parts that it names.
        for name, payload in payloads.items():
            while name not in evicted:
                if client.set(name, seal(name, payload), nx=True, ex=self._ttl_seconds):
                    break
                if (first := self._read(client, [name])[0]) is not None:
                    client.expire(name, self._ttl_seconds)
                    kept[name] = first
                    break
        return list(kept.values())

    def _renew(self, client: Client, kind: Kind, names: Sequence[str]) -> None:
        if not names:
            return
        # A server that is read-only, or out of memory or disk, still serves reads.
        with suppress(exceptions.ResponseError):
            _batch(client, [("EXPIRE", name, self._ttl_seconds) for name in names])
            _run(client, RENEW, kind, self._ttl_seconds, *names)


def _run(client: Client, script: str, *arguments: str | int) -> Any:
    return client.eval(PRELUDE + script, len(LEDGER), *LEDGER, *arguments)


def _remove(client: Client, names: Sequence[str | bytes]) -> None:
    _batch(client, [("DEL", name) for name in names])


def _batch(client: Client, commands: Sequence[tuple[Any, ...]]) -> list[Any]:
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return list(pipeline.execute())
