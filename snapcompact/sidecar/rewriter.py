"""Chooses the body to send: first the rewrite, and after a refusal the one that should pass."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from snapcompact.compaction import RECALL_TOOL_NAME, Options, Report
from snapcompact.compaction.options import NO_LIMIT
from snapcompact.errors import CannotCompactError, InvalidInputError, SnapcompactError
from snapcompact.formats import Json, adapter_for, dumps, loads
from snapcompact.formats.codec import PlainList
from snapcompact.models import Profile, profile_for
from snapcompact.settings import Settings
from snapcompact.sidecar.budgets import STEPS_WHEN_UNMET, default_budget, highest_budget
from snapcompact.sidecar.endpoints import Endpoint
from snapcompact.sidecar.fitting import Fitting, model_named_in
from snapcompact.sidecar.fixes import Fix, Fixes, conversation_key, lowest
from snapcompact.sidecar.refusals import Refusal
from snapcompact.store import Store

# Gemini's countTokens and its Google-login API nest the request.
_ENVELOPE_KEYS = ("generateContentRequest", "generate_content_request", "request")
_LIMITS = ("max_images", "max_request_bytes")


class Compacted(Protocol):
    @property
    def request(self) -> Any: ...
    @property
    def archive(self) -> str | None: ...
    @property
    def report(self) -> Report: ...


@dataclass(frozen=True, kw_only=True)
class Attempt:
    body: bytes | None = None  # None sends the caller's own bytes
    report: Report | None = None
    archive: str | None = None
    error: Exception | None = None
    conversation: str | None = None
    fix: Fix = field(default_factory=Fix)


@dataclass(frozen=True)
class _Parsed:
    endpoint: Endpoint
    body: bytes
    document: Json
    envelope: str | None
    request: Json
    history: list[Any]
    model: str | None
    conversation: str
    budget_tokens: int


class Rewriter:
    """Thread-safe. `is_under_budget` takes microseconds; the other methods block."""

    def __init__(
        self,
        compact: Callable[[Json, Options], Compacted],
        *,
        store: Store | None,
        settings: Settings,
        options: Options | None = None,
    ) -> None:
        self._compact = compact
        self._options = options or Options()
        self._budget_tokens = self._options.budget_tokens or settings.budget_tokens
        self._models_file = settings.models_file
        self._fixes = Fixes(store)
        self._fitting = Fitting()

    def is_under_budget(self, endpoint: Endpoint, body: bytes) -> bool:
        """False means only that it takes `first` to tell."""
        try:
            budget = self._budget_tokens or self._budget(
                endpoint, self._options.model or endpoint.model or model_named_in(body)
            )
        except SnapcompactError:
            return False
        return self._fitting.fits(body, budget, scope=(endpoint, budget))

    def first(self, endpoint: Endpoint, body: bytes) -> Attempt:
        parsed = self._parse(endpoint, body)
        fix = self._fixes.recall(parsed.conversation)
        attempt = self._attempt(parsed, fix)
        if fix != Fix():
            self._distrust(parsed)
        elif attempt.report and not attempt.body and not attempt.error:
            budget = parsed.budget_tokens
            spare_tokens = budget - attempt.report.tokens_before
            self._fitting.note_spare(body, spare_tokens, scope=(endpoint, budget))
        return attempt

    def second(
        self, endpoint: Endpoint, body: bytes, refused: Attempt, refusal: Refusal
    ) -> Attempt | None:
        """None if we have nothing better to send than what was refused."""
        parsed = self._parse(endpoint, body)
        fix = self._fixes.recall(parsed.conversation)
        if refused.report is None and refused.body is None:
            # The original went unmeasured. If the usual rewrite differs from it, that is the cure.
            was_thought_to_fit = refused.error is None
            refused = self._attempt(parsed, fix)
            # Thinking can be bound to that rewrite only if earlier turns were given it too.
            is_news = was_thought_to_fit and fix == Fix() and refusal.cause == "stale_thinking"
            if refused.body and not is_news:
                if was_thought_to_fit:
                    self._distrust(parsed)
                return refused
        if refused.error and not refused.report and refusal.cause != "stale_thinking":
            return None
        fix = self._tightened(parsed, fix, refused, refusal)
        attempt = self._attempt(parsed, fix)
        if attempt.body == refused.body:
            return None
        self._distrust(parsed)
        if not fix.leave_alone:  # That one is kept only if it works.
            self.keep_to(attempt)
        return attempt

    def last(
        self, endpoint: Endpoint, body: bytes, refused: Attempt, refusal: Refusal
    ) -> Attempt | None:
        """The original after a second refusal, unless it has the same fault or is too long."""
        parsed = self._parse(endpoint, body)
        report, fix = refused.report, self._tightened(parsed, refused.fix, refused, refusal)
        if not fix.leave_alone:
            self._fixes.remember(parsed.conversation, fix)
        is_larger = refusal.cause == "too_large" and len(body) >= len(refused.body or body)
        if not report or is_larger or refusal.cause in ("too_long", "stale_thinking"):
            return None
        if report.tokens_before > self._profile(endpoint, parsed.model).window_tokens:
            return None
        return self._attempt(parsed, replace(fix, leave_alone=True))

    def keep_to(self, attempt: Attempt) -> None:
        if attempt.conversation:
            self._fixes.remember(attempt.conversation, attempt.fix)

    def _tightened(self, parsed: _Parsed, fix: Fix, refused: Attempt, refusal: Refusal) -> Fix:
        report, profile = refused.report, self._profile(parsed.endpoint, parsed.model)
        if refusal.cause == "stale_thinking" or profile.binds_thinking:
            fix = replace(fix, stale_thinking_before=len(parsed.history))
        # Limits that the vendor does not state are at most the profile's, which an original skips.
        if refusal.cause == "too_large":
            fix = replace(
                fix, max_request_bytes=lowest(fix.max_request_bytes, profile.max_request_bytes)
            )
        if refusal.cause == "too_many_images" and refusal.limit is None:
            fix = replace(fix, max_images=lowest(fix.max_images, profile.max_images))
        return fix.tightened(
            refusal,
            tokens=report.tokens_after if report else parsed.budget_tokens,
            pages=report.pages if report else 0,
            size_bytes=len(refused.body or parsed.body),
        )

    def _attempt(self, parsed: _Parsed, fix: Fix) -> Attempt:
        attempt = Attempt(conversation=parsed.conversation, fix=fix)
        request = parsed.request
        for step in () if fix.leave_alone else STEPS_WHEN_UNMET:
            try:
                done = self._compacted(request, self._options_for(parsed, fix, step))
            except CannotCompactError as error:
                attempt = replace(attempt, error=attempt.error or error)
                continue
            except Exception as error:  # Whatever it is, the call must go on.
                attempt = replace(attempt, error=error)
            else:
                attempt = replace(attempt, report=done.report, archive=done.archive)
                request = done.request if done.report.applied else request
            break
        if attempt.report is None:
            request = _without_stale_thinking(parsed, fix.stale_thinking_before)
        if request is parsed.request:
            return attempt
        whole = parsed.document | {parsed.envelope: request} if parsed.envelope else request
        return replace(attempt, body=dumps(whole))

    def _compacted(self, request: Json, options: Options) -> Compacted:
        """A profile's cautious limits are for our pages, not for a request within the budget."""
        try:
            done = self._compact(request, options)
        except CannotCompactError as error:
            if error.field in _LIMITS and (whole := self._without_limits(request, options)):
                return whole
            raise
        if done.report.applied and done.report.tokens_before <= (options.budget_tokens or 0):
            return self._without_limits(request, options) or done
        return done

    def _without_limits(self, request: Json, options: Options) -> Compacted | None:
        """None if a limit was set or learned, or if pages are needed all the same."""
        if options.max_images is None and options.max_request_bytes is None:
            lifted = replace(options, max_images=NO_LIMIT, max_request_bytes=NO_LIMIT)
            with suppress(CannotCompactError):
                done = self._compact(request, lifted)
                is_within = done.report.tokens_before <= (options.budget_tokens or 0)
                if is_within and not (done.report.applied and done.report.pages):
                    return done
        return None

    def _distrust(self, parsed: _Parsed) -> None:
        self._fitting.distrust(parsed.body, scope=(parsed.endpoint, parsed.budget_tokens))

    def _options_for(self, parsed: _Parsed, fix: Fix, step: float) -> Options:
        given = self._options
        budget = min(parsed.budget_tokens, fix.budget_tokens or parsed.budget_tokens)
        options = replace(
            given,
            api=parsed.endpoint.api,
            model=parsed.model,
            route=given.route or parsed.endpoint.route,
            budget_tokens=budget,
            # An MCP client lists the tool under a longer name.
            recall_tool=given.recall_tool
            or RECALL_TOOL_NAME.encode() in dumps(parsed.request.get("tools")),
            strip_thinking=given.strip_thinking is True
            or max(given.strip_thinking, fix.stale_thinking_before),
            max_images=lowest(given.max_images, fix.max_images),
            max_request_bytes=lowest(given.max_request_bytes, fix.max_request_bytes),
        )
        if self._budget_tokens and not given.max_budget_tokens:
            return replace(options, budget_tokens=int(budget * step))
        profile = self._profile(parsed.endpoint, parsed.model)
        highest = given.max_budget_tokens or highest_budget(profile)
        highest = min(highest, fix.budget_tokens or highest)
        return replace(options, max_budget_tokens=int(highest * step))

    def _parse(self, endpoint: Endpoint, body: bytes) -> _Parsed:
        document = loads(body)
        if not isinstance(document, dict):
            raise InvalidInputError("the request body is not a JSON object")
        nested = (key for key in _ENVELOPE_KEYS if isinstance(document.get(key), dict))
        envelope = next(nested, None) if endpoint.api == "gemini" else None
        request = document[envelope] if envelope else document
        adapter = adapter_for(endpoint.api)
        if isinstance(items := request.get(adapter.history_key), list):
            request[adapter.history_key] = PlainList(items)
        history = adapter.history(request)
        model = (
            self._options.model or endpoint.model or document.get("model") or request.get("model")
        )
        conversation = conversation_key(endpoint, model, history)
        budget = self._budget(endpoint, model)
        return _Parsed(
            endpoint, body, document, envelope, request, history, model, conversation, budget
        )

    def _budget(self, endpoint: Endpoint, model: str | None) -> int:
        return self._budget_tokens or default_budget(self._profile(endpoint, model))

    def _profile(self, endpoint: Endpoint, model: str | None) -> Profile:
        route = self._options.route or endpoint.route
        return profile_for(model or "unknown", route=route, models_file=self._models_file)


def _without_stale_thinking(parsed: _Parsed, count: int) -> Json:
    """Without compaction, thinking that is bound to an earlier rewrite must still go."""
    adapter, older = adapter_for(parsed.endpoint.api), parsed.history[:count]
    stripped = [adapter.without_thinking(m) if adapter.read(m).has_thinking else m for m in older]
    if stripped == older:
        return parsed.request
    return parsed.request | {
        adapter.history_key: [*filter(None, stripped), *parsed.history[count:]]
    }
