"""Request bodies: bounded one by one, all together, and again after decompression."""

import asyncio
import gzip
import io
import zlib

import zstandard
from starlette.requests import HTTPConnection, Request

from snapcompact.errors import BusyError, InvalidInputError, TooLargeError
from snapcompact.service.problems import StalledUploadError, UnsupportedMediaError

# All the bodies and large answers in memory at once may add up to this many of the largest body.
LARGEST_BODIES_HELD = 8
# A client that vanished without closing its connection would otherwise hold its share for ever.
UPLOAD_IDLE_SECONDS = 60.0


class Bodies:
    def __init__(self, max_body_bytes: int) -> None:
        self._max_bytes = max_body_bytes
        self._held_bytes = 0

    async def read(self, request: Request) -> bytes:
        """The body as sent. It counts against the total until its request has been answered."""
        self._check_size(int(request.headers.get("content-length", 0)))
        chunks, size_bytes, clock = [], 0, asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(UPLOAD_IDLE_SECONDS) as idle:
                async for chunk in request.stream():
                    idle.reschedule(clock() + UPLOAD_IDLE_SECONDS)
                    chunks.append(chunk)
                    self._check_size(size_bytes := size_bytes + len(chunk))
                    self.hold(request, len(chunk))
                    if self._held_bytes > LARGEST_BODIES_HELD * self._max_bytes:
                        raise BusyError("too many large requests are in progress; retry shortly")
        except TimeoutError:
            raise StalledUploadError(
                f"none of the body came for {UPLOAD_IDLE_SECONDS:g} seconds; send it again"
            ) from None
        return b"".join(chunks)

    def hold(self, connection: HTTPConnection, size_bytes: int) -> None:
        connection.state.held_bytes = getattr(connection.state, "held_bytes", 0) + size_bytes
        self._held_bytes += size_bytes

    def release(self, connection: HTTPConnection) -> None:
        self._held_bytes -= getattr(connection.state, "held_bytes", 0)

    def decompress(self, body: bytes, content_encoding: str | None) -> bytes:
        """Blocking. Stops one byte past the limit, however much more there is."""
        encoding = (content_encoding or "identity").strip().lower()
        try:
            plain = _inflate(body, encoding, self._max_bytes + 1)
        except (OSError, EOFError, zlib.error, zstandard.ZstdError):
            raise InvalidInputError(
                f"the body is not valid {encoding}; check Content-Encoding"
            ) from None
        self._check_size(len(plain))
        return plain

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self._max_bytes:
            raise TooLargeError(
                f"the body is over {self._max_bytes:,} bytes; "
                "send less or raise SNAPCOMPACT_MAX_BODY_BYTES"
            )


def require_media_type(request: Request, expected: str) -> None:
    """A web page cannot send these types to another origin without that origin's consent."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != expected:
        raise UnsupportedMediaError(f"send the body with Content-Type: {expected}")


def _inflate(body: bytes, encoding: str, max_bytes: int) -> bytes:
    match encoding:
        case "identity":
            return body
        case "gzip" | "x-gzip":
            return gzip.GzipFile(fileobj=io.BytesIO(body)).read(max_bytes)
        case "deflate":
            return zlib.decompressobj().decompress(body, max_bytes)
        case "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
            return reader.read(max_bytes)
    raise UnsupportedMediaError("unknown Content-Encoding; use gzip, deflate, zstd or none")
