"""What has been learned about one conversation, mostly from refusals, kept for its later turns."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from snapcompact.errors import InvalidInputError, StoreError
from snapcompact.formats import dumps, loads
from snapcompact.sidecar.endpoints import Endpoint
from snapcompact.sidecar.refusals import MANY_IMAGES, Refusal
from snapcompact.store import Store

FORMAT_VERSION = 1
MAX_KEPT_IN_MEMORY = 4096
# There is one retry, so it aims well under the limit, and lower still when none was stated.
SHARE_OF_STATED_LIMIT = 0.8
SHARE_OF_REFUSED_SIZE = 0.6


@dataclass(frozen=True, kw_only=True)
class Fix:
    budget_tokens: int | None = None
    max_images: int | None = None
    max_request_bytes: int | None = None
    # Thinking in this many leading messages is bound to a prefix that is no longer sent.
    stale_thinking_before: int = 0
    # The vendor refuses our rewrite for a reason of its own, but takes the original.
    leave_alone: bool = False

    def tightened(self, refusal: Refusal, *, tokens: int, pages: int, size_bytes: int) -> Self:
        """The fix to try after a request of this estimated size was refused."""
        compacting = replace(self, leave_alone=False)
        match refusal.cause:
            case "too_long":
                budget = tokens * SHARE_OF_REFUSED_SIZE
                if refusal.sent and refusal.limit and refusal.sent > refusal.limit:
                    # The vendor's count also shows by how much our estimate fell short.
                    budget = refusal.limit * min(1, tokens / refusal.sent) * SHARE_OF_STATED_LIMIT
                return replace(compacting, budget_tokens=lowest(self.budget_tokens, int(budget)))
            case "too_many_images":
                limit = refusal.limit
                if limit is None or limit == self.max_images:
                    limit = max(pages // 2, 1) if pages else MANY_IMAGES
                return replace(compacting, max_images=lowest(self.max_images, limit))
            case "too_large":
                limit = lowest(self.max_request_bytes, int(size_bytes * SHARE_OF_REFUSED_SIZE))
                return replace(compacting, max_request_bytes=limit)
            case "stale_thinking":
                return self
            case "other":
                return replace(self, leave_alone=True)


def lowest(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def conversation_key(endpoint: Endpoint, model: str | None, history: list[Any]) -> str:
    """Named after the model's first answer: prompts repeat, but its ids and wording do not."""
    answers = (item for item in history if _role(item) in ("assistant", "model", None))
    named_by = [endpoint.host, endpoint.api, model, _plain(next(answers, history[:1]))]
    return "fix-" + hashlib.sha256(dumps(named_by)).hexdigest()[:32]


def _role(item: Any) -> Any:
    return item.get("role") if isinstance(item, dict) else None


def _plain(value: Any) -> Any:
    """Without the cache markers that move from turn to turn."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items() if key != "cache_control"}
    return [_plain(inner) for inner in value] if isinstance(value, list) else value


class Fixes:
    """In the store, for other replicas and later runs; in memory too, for when it fails."""

    def __init__(self, store: Store | None) -> None:
        self._store = store
        # Each with whether the store has it. If not, what the store does have is older.
        self._in_memory: dict[str, tuple[Fix, bool]] = {}

    def recall(self, key: str) -> Fix:
        fix, is_stored = self._in_memory.get(key, (Fix(), True))
        with suppress(StoreError, InvalidInputError, TypeError):
            if is_stored and self._store and (record := self._store.get("source", [key])[0]):
                fields = loads(record)
                if fields.pop("version") == FORMAT_VERSION:
                    fix = Fix(**fields)
                    self._hold(key, fix, is_stored=True)
        return fix

    def remember(self, key: str, fix: Fix) -> None:
        self._hold(key, fix, is_stored=False)
        if self._store:
            with suppress(StoreError):
                # Records cannot be overwritten. A replica that reads in between learns it anew.
                self._store.delete("source", [key])
                self._store.add("source", {key: dumps({"version": FORMAT_VERSION, **asdict(fix)})})
                self._hold(key, fix, is_stored=True)

    def _hold(self, key: str, fix: Fix, *, is_stored: bool) -> None:
        if len(self._in_memory) >= MAX_KEPT_IN_MEMORY:
            self._in_memory.clear()
        self._in_memory[key] = fix, is_stored
