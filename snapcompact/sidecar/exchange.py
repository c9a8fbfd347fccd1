"""One model call, from the caller's request to the last byte of the vendor's answer."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

import httpx2

from snapcompact.compaction import Report
from snapcompact.errors import BusyError
from snapcompact.sidecar.answers import READABLE_ENCODINGS, Excerpt, Opening, Usage, read_usage
from snapcompact.sidecar.endpoints import Endpoint
from snapcompact.sidecar.refusals import REFUSAL_STATUSES, Cause, read_refusal
from snapcompact.sidecar.rewriter import Attempt, Rewriter
from snapcompact.sidecar.streams import AsyncBody, replay, with_body

# Blocking work on the decompressed body.
Step = Callable[[bytes], Attempt | None]
Send = Callable[[httpx2.Request], Awaitable[httpx2.Response]]
RunStep = Callable[[Step, Cause | None], Awaitable[Attempt | None]]

_ABOUT_THE_BODY = ("content-length", "content-encoding", "transfer-encoding", "content-digest")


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
    def __init__(self, rewriter: Rewriter, endpoint: Endpoint, request: httpx2.Request) -> None:
        self._rewriter = rewriter
        self._endpoint = endpoint
        self._request = request
        self._attempt = Attempt()
        self._error: Exception | None = None
        self._cause: Cause | None = None
        self._retried = False
        self._accepted = False
        self._excerpt = Excerpt(None)
        self._opening: Opening | None = None

    async def send(
        self, send: Send, run: RunStep, on_close: Callable[[], None] | None = None
    ) -> httpx2.Response:
        """`run` does a step off the event loop, or raises `BusyError`. It is also told the
        refusal that the step answers: equal bodies with an equal refusal can share one run."""
        response: httpx2.Response

        async def adopt(step: Step | None) -> bool:
            try:
                attempt = await run(step, self._cause) if step else None
            except Exception as error:  # Whatever it is, the call must go on.
                self._error = error
                return False
            if attempt:
                self._attempt, self._error = attempt, attempt.error
                self._retried = self._cause is not None
            return attempt is not None

        async def start() -> httpx2.Response:
            return self._watch(await send(self._outgoing()))

        async def chunks() -> AsyncIterator[bytes]:
            nonlocal response
            async for chunk in response.aiter_raw():
                if passed := self._pass(chunk):
                    yield passed
                if failure := self._held_failure():
                    if await adopt(self._second_step(400, failure)):
                        await response.aclose()
                        response = await start()
                        async for later in chunks() if response.is_success else replay([failure]):
                            yield later
                        return
                    yield failure
            if self._opening:
                yield self._opening.release()

        async def close() -> None:
            await response.aclose()
            if on_close:
                on_close()

        await adopt(self._first_step())
        response = await start()
        if response.status_code not in REFUSAL_STATUSES:
            return with_body(response, AsyncBody(chunks(), close))
        refusal = [chunk async for chunk in chunks()]
        earlier_error = self._error
        if await adopt(self._second_step(response.status_code, bytes(self._excerpt))):
            response = await start()
            return with_body(response, AsyncBody(chunks(), close))
        if isinstance(self._error, BusyError) and self._error is not earlier_error:
            raise self._error  # Agents retry a 503, but give up on the vendor's 400.
        return with_body(response, AsyncBody(replay(refusal), close))

    @property
    def was_measured(self) -> bool:
        """If not, `finish` does not block."""
        return self._attempt.conversation is not None

    def finish(self) -> Outcome:
        attempt = self._attempt
        if self._retried and self._accepted and attempt.fix.leave_alone:
            self._rewriter.keep_to(attempt)
        return Outcome(
            endpoint=self._endpoint,
            report=attempt.report,
            archive=attempt.archive,
            usage=read_usage(self._endpoint.api, bytes(self._excerpt)) if self._accepted else None,
            accepted=self._accepted,
            error=self._error,
            retried_for=self._cause if self._retried else None,
        )

    def _first_step(self) -> Step | None:
        compressed = "content-encoding" in self._request.headers
        if not compressed and self._rewriter.is_under_budget(self._endpoint, self._request.content):
            return None
        return partial(self._rewriter.first, self._endpoint)

    def _second_step(self, status: int, error_body: bytes) -> Step | None:
        refusal = read_refusal(status, error_body)
        in_stream = self._opening is not None
        # Inside a stream, an unknown error is as likely to be the vendor's own outage.
        not_ours = refusal.cause == "other" and (in_stream or self._attempt.body is None)
        if self._retried or not_ours:
            return None
        self._cause = refusal.cause
        refused = replace(self._attempt, error=self._error)
        return partial(self._rewriter.second, self._endpoint, refused=refused, refusal=refusal)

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

    def _watch(self, response: httpx2.Response) -> httpx2.Response:
        headers = response.headers
        encoding = headers.get("content-encoding")
        self._accepted, self._excerpt, self._opening = response.is_success, Excerpt(encoding), None
        may_hide_refusal = self._endpoint.api == "openai-responses" and self._accepted
        # A stream of fixed length or a compressed one cannot be continued by another.
        can_continue = not (self._retried or encoding or "content-length" in headers)
        if may_hide_refusal and can_continue and "json" not in headers.get("content-type", ""):
            self._opening = Opening()
        return response

    def _pass(self, chunk: bytes) -> bytes:
        self._excerpt.add(chunk)
        return self._opening.passed(chunk) if self._opening else chunk

    def _held_failure(self) -> bytes | None:
        if not (self._opening and self._opening.failed):
            return None
        self._accepted = False
        return self._opening.release()
