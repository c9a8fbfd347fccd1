"""One model call, from the caller's request to the last byte of the vendor's answer."""

import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial

import httpx2

from snapcompact.compaction import Report
from snapcompact.errors import BusyError
from snapcompact.sidecar.answers import READABLE_ENCODINGS, Excerpt, Usage, read_usage
from snapcompact.sidecar.endpoints import Endpoint
from snapcompact.sidecar.refusals import REFUSAL_STATUSES, Cause, read_refusal
from snapcompact.sidecar.rewriter import Attempt, Rewriter
from snapcompact.sidecar.splicing import Opening, continued
from snapcompact.sidecar.streams import AsyncBody, replay, with_body

# Blocking work on the decompressed body.
Step = Callable[[bytes], Attempt | None]
Send = Callable[[httpx2.Request], Awaitable[httpx2.Response]]
# Does a step off the event loop, or raises `BusyError`. Equal bodies can share one run if the
# second argument is equal too.
RunStep = Callable[[Step, Hashable], Awaitable[Attempt | None]]

_ABOUT_THE_BODY = ("content-length", "content-encoding", "transfer-encoding", "content-digest")
# What pages can bring on a request that would pass as text.
_CAUSED_BY_PAGES = ("too_many_images", "too_large")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of one call. `report` is None if the body was sent without being measured."""

    endpoint: Endpoint
    report: Report | None
    archive: str | None
    usage: Usage | None
    accepted: bool
    error: Exception | None  # why compaction failed or missed its budget; the call went on
    retried_for: Cause | None


class Exchange:
    _response: httpx2.Response

    def __init__(
        self,
        rewriter: Rewriter,
        endpoint: Endpoint,
        request: httpx2.Request,
        *,
        send: Send,
        run: RunStep,
    ) -> None:
        self._rewriter, self._endpoint, self._request = rewriter, endpoint, request
        self._send, self._run = send, run
        self._attempt = Attempt()
        self._has_sent_original = False
        self._retried_for: list[Cause] = []
        self._accepted = False
        self._excerpt = Excerpt(None)

    async def answer(
        self, on_close: Callable[["Exchange"], None] = lambda _: None
    ) -> httpx2.Response:
        async def close() -> None:
            await self._response.aclose()
            on_close(self)

        compressed = "content-encoding" in self._request.headers
        if compressed or not self._rewriter.is_under_budget(self._endpoint, self._request.content):
            try:
                await self._adopt(partial(self._rewriter.first, self._endpoint))
            except BusyError as error:
                self._attempt = Attempt(error=error)
        await self._start()
        while self._response.status_code in REFUSAL_STATUSES:
            refusal = [chunk async for chunk in self._chunks()]
            if not await self._find_cure(self._response.status_code, bytes(self._excerpt)):
                return with_body(self._response, AsyncBody(replay(refusal), close))
            await self._start()
        chunks = self._guarded_chunks() if self._may_hide_refusal() else self._chunks()
        return with_body(self._response, AsyncBody(chunks, close))

    @property
    def was_measured(self) -> bool:
        """If not, `finish` does not block."""
        return self._attempt.conversation is not None

    def finish(self) -> Outcome:
        attempt = self._attempt
        if attempt.error:
            # Its frames refer back to this exchange, and that cycle would keep the body alive.
            traceback.clear_frames(attempt.error.__traceback__)
        if self._retried_for and self._accepted and attempt.fix.leave_alone:
            self._rewriter.keep_to(attempt)
        return Outcome(
            endpoint=self._endpoint,
            report=attempt.report,
            archive=attempt.archive,
            usage=read_usage(self._endpoint.api, bytes(self._excerpt)) if self._accepted else None,
            accepted=self._accepted,
            error=attempt.error,
            retried_for=next(iter(self._retried_for), None),
        )

    async def _adopt(self, step: Step, *causes: Cause) -> bool:
        try:
            attempt = await self._run(step, causes)
        except BusyError:
            raise  # After a refusal the caller gets this: agents retry a 503, but not a 400.
        except Exception as error:  # Whatever it is, the call must go on.
            self._attempt = replace(self._attempt, error=error)
            return False
        self._attempt = attempt or self._attempt
        return attempt is not None

    async def _find_cure(self, status: int, error_body: bytes) -> bool:
        """There is one retry. If pages sink that one too, the original has its turn."""
        refusal, earlier = read_refusal(status, error_body), self._retried_for
        if refusal is None or (refusal.cause == "other" and self._attempt.body is None):
            return False
        if not earlier:
            cure = self._rewriter.second
        elif len(earlier) == 1 and earlier[0] in _CAUSED_BY_PAGES and not self._has_sent_original:
            cure = self._rewriter.last
        else:
            return False
        step = partial(cure, self._endpoint, refused=self._attempt, refusal=refusal)
        if found := await self._adopt(step, *earlier, refusal.cause):
            earlier.append(refusal.cause)
        return found

    async def _start(self) -> None:
        self._has_sent_original |= self._attempt.body is None
        self._response = await self._send(self._outgoing())
        self._accepted = self._response.is_success
        self._excerpt = Excerpt(self._response.headers.get("content-encoding"))

    def _outgoing(self) -> httpx2.Request:
        request, body = self._request, self._attempt.body
        offered = request.headers.get("accept-encoding", "").split(",")
        readable = [coding for coding in offered if coding.strip().startswith(READABLE_ENCODINGS)]
        if offered != readable and offered != [""]:
            request.headers["accept-encoding"] = ",".join(readable).strip() or "identity"
        if body is None:
            return request
        headers = request.headers.copy()
        for name in _ABOUT_THE_BODY:
            headers.pop(name, None)
        return httpx2.Request(
            "POST", request.url, headers=headers, content=body, extensions=request.extensions
        )

    async def _chunks(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_raw():
            self._excerpt.add(chunk)
            yield chunk

    def _may_hide_refusal(self) -> bool:
        is_open = self._endpoint.api == "openai-responses" and not self._retried_for
        # A stream of fixed length cannot be continued by another.
        return is_open and "content-length" not in self._response.headers and self._is_stream()

    def _is_stream(self) -> bool:
        """Of events in plain text. ChatGPT's backend may not name their type."""
        headers = self._response.headers
        is_plain = headers.get("content-encoding", "identity") == "identity"
        return self._accepted and is_plain and "json" not in headers.get("content-type", "")

    async def _guarded_chunks(self) -> AsyncIterator[bytes]:
        """A stream that opens with a refusal is continued by the retry's, if that is taken."""
        opening, chunks = Opening(), self._chunks()
        while not opening.is_over and (chunk := await anext(chunks, None)) is not None:
            yield opening.passed(chunk)
        self._accepted = not opening.failed
        if opening.failed and await self._find_cure(200, bytes(opening.held)):
            # Read to its end, in case the caller must be shown it after all.
            chunks = replay([chunk async for chunk in chunks])
            await self._start()
            self._accepted = self._is_stream()
            if self._accepted:
                opening.held.clear()
                chunks = continued(opening, self._chunks())
        yield bytes(opening.held)
        async for chunk in chunks:
            yield chunk
