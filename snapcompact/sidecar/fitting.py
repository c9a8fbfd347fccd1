"""Tells from a body's bytes alone that it is under budget, so that most calls are never parsed.

Text costs at most one token a byte. So a body fits if it has fewer bytes than the budget has
tokens, or if it repeats one that was measured and adds fewer bytes than that one had tokens to
spare. An image given by URL can defeat this; the vendor's refusal then leads to a rewrite.
"""

import re
import sys
from collections.abc import Hashable, Iterator

import xxhash

BLOCK_BYTES = 8192
MAX_CONVERSATIONS = 512

_UNKNOWN: tuple[list[int], int] = [], -1
_MODEL = re.compile(rb'"model"\s*:\s*"([\w./:@\[\] -]{1,200})"')


def model_named_in(body: bytes) -> str | None:
    """The body's own `model`, if it stands before or after everything nested."""
    if (found := _MODEL.search(body, 0, 400)) and body.count(b"{", 0, found.start()) == 1:
        return found[1].decode()
    # SDKs put it after the history, where only a tool's schema can have the same key.
    end = len(body)
    while (start := body.rfind(b'"model"', 0, end)) >= 0:
        if found := _MODEL.match(body, start):
            return found[1].decode()
        end = start
    return None


class Fitting:
    def __init__(self) -> None:
        # By first block, which all of one agent's conversations may have in common.
        self._measured: dict[Hashable, tuple[list[int], int]] = {}
        self._trusted_below_bytes = sys.maxsize

    def fits(self, body: bytes, budget_tokens: int, *, scope: Hashable) -> bool:
        if len(body) <= budget_tokens and len(body) < self._trusted_below_bytes:
            return True
        digests = _digests(body)
        known, spare_tokens = self._measured.get((scope, next(digests, None)), _UNKNOWN)
        same_blocks = 0
        for expected, digest in zip(known, digests, strict=False):
            if expected != digest:
                break
            same_blocks += 1
        return len(body) - (1 + same_blocks) * BLOCK_BYTES <= spare_tokens >= 0

    def note_spare(self, body: bytes, spare_tokens: int, *, scope: Hashable) -> None:
        digests = list(_digests(body))
        if digests and self._measured.get((scope, digests[0])) is not _UNKNOWN:
            self._note((scope, digests[0]), (digests[1:], spare_tokens))

    def distrust(self, body: bytes, *, scope: Hashable) -> None:
        """This conversation needs a fix however small it is, and it will only grow."""
        self._trusted_below_bytes = min(self._trusted_below_bytes, len(body) // 2)
        self._note((scope, next(_digests(body), None)), _UNKNOWN)

    def _note(self, key: Hashable, measure: tuple[list[int], int]) -> None:
        if len(self._measured) >= MAX_CONVERSATIONS:
            self._measured.clear()
        self._measured[key] = measure


def _digests(body: bytes) -> Iterator[int]:
    view = memoryview(body)
    for end in range(BLOCK_BYTES, len(body) + 1, BLOCK_BYTES):
        yield xxhash.xxh3_64_intdigest(view[end - BLOCK_BYTES : end])
