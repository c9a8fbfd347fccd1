"""A Responses stream reports an overflow inside a 200, so a retry must continue that stream."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

_EVENT_END = re.compile(rb"\r?\n\r?\n")
_EVENT_TYPE = re.compile(rb'(?m)^event: ?([\w.]+)|"type"\s*:\s*"([\w.]+)"')
_OPENING_EVENTS = (b"response.created", b"response.queued", b"response.in_progress")
_FAILURE_EVENTS = (b"error", b"response.failed")


class _Events:
    def __init__(self) -> None:
        self.held = bytearray()

    def completed_by(self, chunk: bytes) -> Iterator[tuple[bytes | None, bytes]]:
        """Each with its type. An event stays in `held` until the next is asked for."""
        start = max(len(self.held) - 3, 0)
        self.held += chunk
        while end := _EVENT_END.search(self.held, start):
            event, start = bytes(self.held[: end.end()]), 0
            named = _EVENT_TYPE.search(event)
            yield named and (named[1] or named[2]), event
            del self.held[: len(event)]


class Opening(_Events):
    """Whole events pass at once, until output begins or a failure does. The rest is `held`."""

    is_over = failed = False
    response_id: bytes | None = None

    def passed(self, chunk: bytes) -> bytes:
        events = []
        for kind, event in self.completed_by(chunk):
            if kind not in (None, b"keepalive", *_OPENING_EVENTS):
                self.is_over, self.failed = True, kind in _FAILURE_EVENTS
                break
            self.response_id = self.response_id or _response_id(event)
            events.append(event)
        return b"".join(events)


async def continued(opening: Opening, retry: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The retry's events under the id that the caller has been given, which SDKs insist on."""
    known_id, own_id, events = opening.response_id, None, _Events()
    async for chunk in retry:
        for kind, event in events.completed_by(chunk):
            if known_id and kind in _OPENING_EVENTS:
                own_id = own_id or _response_id(event)
            else:
                yield event.replace(own_id, known_id) if own_id and known_id else event
    yield bytes(events.held)


def _response_id(event: bytes) -> bytes | None:
    """With its quotes."""
    with suppress(ValueError, LookupError, TypeError):
        if name := json.loads(event.partition(b"data:")[2])["response"]["id"]:
            return json.dumps(name).encode()
    return None
