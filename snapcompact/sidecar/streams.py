"""Response bodies made from iterators, and the bridge that lets blocking clients share the code."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar, cast

import httpx2

T = TypeVar("T")


@dataclass
class AsyncBody(httpx2.AsyncByteStream):
    chunks: AsyncIterator[bytes]
    on_close: Callable[[], Awaitable[None]]

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self.chunks

    async def aclose(self) -> None:
        await self.on_close()


@dataclass
class BlockingBody(httpx2.SyncByteStream):
    """An async body that blocks and never suspends, because all it awaits is `as_async`."""

    body: httpx2.AsyncByteStream

    def __iter__(self) -> Iterator[bytes]:
        chunks = aiter(self.body)
        while (chunk := complete(anext(chunks, None))) is not None:
            yield chunk

    def close(self) -> None:
        complete(self.body.aclose())


def complete(work: Awaitable[T]) -> T:
    """Runs async code that never suspends, with no event loop."""
    try:
        next(work.__await__())
    except StopIteration as finished:
        return cast(T, finished.value)
    raise RuntimeError("a blocking call tried to wait on an event loop")


def as_async(response: httpx2.Response) -> httpx2.Response:
    async def close() -> None:
        response.close()

    return with_body(response, AsyncBody(replay(response.iter_raw()), close))


def as_blocking(response: httpx2.Response) -> httpx2.Response:
    return with_body(response, BlockingBody(cast(httpx2.AsyncByteStream, response.stream)))


def with_body(
    response: httpx2.Response, body: httpx2.SyncByteStream | httpx2.AsyncByteStream
) -> httpx2.Response:
    return httpx2.Response(
        response.status_code, headers=response.headers, stream=body, extensions=response.extensions
    )


def unread(response: httpx2.Response) -> httpx2.Response:
    """A caller's own hook or mock transport may have read, and so decompressed, the body."""
    if not response.is_stream_consumed:
        return response
    if response.headers.pop("content-encoding", None):
        response.headers["content-length"] = str(len(response.content))
    return with_body(response, httpx2.ByteStream(response.content))


async def replay(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk
