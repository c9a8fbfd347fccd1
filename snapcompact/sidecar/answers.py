"""Reads a vendor's answer as its bytes go by."""

import json
import re
import zlib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from snapcompact.apis import Api

READABLE_ENCODINGS = ("gzip", "deflate", "identity")

# Usage comes last, except that Anthropic's streams also open with it.
_HEAD_BYTES = 16 * 1024
_TAIL_BYTES = 64 * 1024
_USAGE_BYTES = 8 * 1024
# Inside a JSON string the quotes would be escaped, so an answer's text cannot match.
_USAGE = re.compile(rb'"usage(?:Metadata)?"\s*:\s*(?=\{)')


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What the vendor billed. `input_tokens` is the part neither read from nor written to cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Excerpt:
    """Keeps the two ends of an answer of any length, decompressed."""

    def __init__(self, content_encoding: str | None) -> None:
        compressed = content_encoding in ("gzip", "deflate")
        self._inflater = zlib.decompressobj(32 + zlib.MAX_WBITS) if compressed else None
        self._head = b""
        self._tail: deque[bytes] = deque()
        self._tail_bytes = 0

    def add(self, chunk: bytes) -> None:
        if self._inflater:
            try:
                chunk = self._inflater.decompress(chunk)
            except zlib.error:
                return
        if len(self._head) < _HEAD_BYTES:
            self._head += chunk
            return
        self._tail.append(chunk)
        self._tail_bytes += len(chunk)
        while self._tail_bytes - len(self._tail[0]) > _TAIL_BYTES:
            self._tail_bytes -= len(self._tail.popleft())

    def __bytes__(self) -> bytes:
        return b"".join([self._head, *self._tail])


def read_usage(api: Api, answer: bytes) -> Usage | None:
    starts = [found.end() for found in _USAGE.finditer(answer)]
    figures: dict[str, Any] = {}
    for start in dict.fromkeys(starts[:1] + starts[-1:]):
        with suppress(ValueError):
            text = answer[start : start + _USAGE_BYTES].decode(errors="replace")
            reported = json.JSONDecoder().raw_decode(text)[0]
            figures |= {name: value for name, value in reported.items() if value is not None}
    if not figures:
        return None

    def count(*names: str, within: Any = figures) -> int:
        values = map(within.get, names) if isinstance(within, dict) else ()
        return sum(value for value in values if isinstance(value, int))

    if api == "anthropic":
        return Usage(
            input_tokens=count("input_tokens"),
            output_tokens=count("output_tokens"),
            cache_read_tokens=count("cache_read_input_tokens"),
            cache_write_tokens=count("cache_creation_input_tokens"),
        )
    # The others' input figure includes what was cached.
    details = figures.get("input_tokens_details") or figures.get("prompt_tokens_details")
    read = count("cachedContentTokenCount") + count("cached_tokens", within=details)
    written = count("cache_write_tokens", within=details)
    sent = count("input_tokens") or count("prompt_tokens", "promptTokenCount")
    gemini_output = count("candidatesTokenCount", "thoughtsTokenCount")
    return Usage(
        input_tokens=max(sent - read - written, 0),
        output_tokens=count("output_tokens") or count("completion_tokens") or gemini_output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
