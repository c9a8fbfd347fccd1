"""Typed clients of `snapcompact serve`. They raise the errors of `snapcompact.errors`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypedDict, TypeVar, Unpack

import anyio
import httpx2

from snapcompact.apis import Api
from snapcompact.clients import calls
from snapcompact.clients.calls import Blocks, Call, Compacted, ServiceError
from snapcompact.compaction import OptionFields, SearchResult, Summary, TurnText
from snapcompact.compaction.excerpts import AttachedFile
from snapcompact.errors import InvalidInputError
from snapcompact.formats import Json

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8787"
BUSY_RETRIES = 2
RETRY_SECONDS = 1.0


class SearchOptions(TypedDict, total=False):
    fuzzy: bool
    offset: int
    limit: int


class TurnOptions(TypedDict, total=False):
    first_line: int | None
    last_line: int | None
    offset: int
    limit: int
    thinking: bool


class Client:
    """`api_key` defaults to the first in SNAPCOMPACT_API_KEY. A 503 is retried twice."""

    def __init__(
        self,
        base_url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout_seconds: float = 120,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        options = _http_options(base_url, api_key, timeout_seconds)
        self._http = httpx2.Client(transport=transport, **options)

    def compact(self, request: Json, **options: Unpack[OptionFields]) -> Compacted:
        """Returns the request to send in place of this one."""
        return self._send(calls.compact(request, options))

    def blocks(self, source: str | Json, **options: Unpack[OptionFields]) -> Blocks:
        """Turns a text, or a request's whole history, into the content of one user message."""
        return self._send(calls.blocks(source, options))

    def summary(self, archive: str) -> Summary:
        return self._send(calls.summary(archive))

    def search(self, archive: str, query: str, **options: Unpack[SearchOptions]) -> SearchResult:
        return self._send(calls.search(archive, q=query, **options))

    def turn(self, archive: str, number: int, **options: Unpack[TurnOptions]) -> TurnText:
        return self._send(calls.turn(archive, number, **options))

    def page(self, archive: str, number: int) -> bytes:
        return self._send(calls.page(archive, number))

    def attachment(self, archive: str, turn: int, number: int = 1) -> AttachedFile:
        return self._send(calls.attachment(archive, turn, number))

    def answer(self, archive: str, tool_call: Any, *, api: Api | None = None) -> Json:
        """Turns the model's call of the recall tool into the tool result to append."""
        return self._send(calls.answer(archive, tool_call, api))

    def delete(self, archive: str) -> None:
        self._send(calls.delete(archive))

    def models(self) -> list[Json]:
        return self._send(calls.models())

    def health(self) -> Json:
        return self._send(calls.health())

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: Call[T]) -> T:
        request = call.request(self._http)
        with _reaching():
            response = self._http.send(request)
            for _ in range(BUSY_RETRIES):
                if response.status_code == 503:
                    time.sleep(RETRY_SECONDS)
                    response = self._http.send(request)
        return call.result(response)


class AsyncClient:
    """`Client`, to be awaited."""

    def __init__(
        self,
        base_url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout_seconds: float = 120,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        options = _http_options(base_url, api_key, timeout_seconds)
        self._http = httpx2.AsyncClient(transport=transport, **options)

    async def compact(self, request: Json, **options: Unpack[OptionFields]) -> Compacted:
        return await self._send(calls.compact(request, options))

    async def blocks(self, source: str | Json, **options: Unpack[OptionFields]) -> Blocks:
        return await self._send(calls.blocks(source, options))

    async def summary(self, archive: str) -> Summary:
        return await self._send(calls.summary(archive))

    async def search(
        self, archive: str, query: str, **options: Unpack[SearchOptions]
    ) -> SearchResult:
        return await self._send(calls.search(archive, q=query, **options))

    async def turn(self, archive: str, number: int, **options: Unpack[TurnOptions]) -> TurnText:
        return await self._send(calls.turn(archive, number, **options))

    async def page(self, archive: str, number: int) -> bytes:
        return await self._send(calls.page(archive, number))

    async def attachment(self, archive: str, turn: int, number: int = 1) -> AttachedFile:
        return await self._send(calls.attachment(archive, turn, number))

    async def answer(self, archive: str, tool_call: Any, *, api: Api | None = None) -> Json:
        return await self._send(calls.answer(archive, tool_call, api))

    async def delete(self, archive: str) -> None:
        await self._send(calls.delete(archive))

    async def models(self) -> list[Json]:
        return await self._send(calls.models())

    async def health(self) -> Json:
        return await self._send(calls.health())

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(self, call: Call[T]) -> T:
        request = call.request(self._http)
        with _reaching():
            response = await self._http.send(request)
            for _ in range(BUSY_RETRIES):
                if response.status_code == 503:
                    await anyio.sleep(RETRY_SECONDS)
                    response = await self._http.send(request)
        return call.result(response)


def _http_options(base_url: str, api_key: str | None, timeout_seconds: float) -> dict[str, Any]:
    if not base_url.lower().startswith(("http://", "https://")):
        raise InvalidInputError(f"give the service's URL with its scheme, as in {DEFAULT_URL}")
    key = api_key or os.environ.get("SNAPCOMPACT_API_KEY", "").split(",")[0].strip()
    return {
        "base_url": base_url,
        "headers": {"X-Snapcompact-Key": key} if key else {},
        "timeout": timeout_seconds,
        # HTTP_PROXY must not carry off a transcript that was meant for this machine.
        "trust_env": httpx2.URL(base_url).host not in ("127.0.0.1", "localhost", "::1"),
    }


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except httpx2.TransportError as error:
        raise ServiceError(
            f"cannot reach the service ({type(error).__name__}); "
            "check its URL, or start it with `snapcompact serve`"
        ) from error
