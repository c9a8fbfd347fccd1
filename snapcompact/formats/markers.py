"""Prompt cache markers: Anthropic's `cache_control` and OpenAI's `prompt_cache_breakpoint`."""

from collections.abc import Iterator
from typing import Any

from snapcompact.formats.codec import Json

Marker = tuple[str, Json]

ANTHROPIC_KEY = "cache_control"
_OPENAI_KEY = "prompt_cache_breakpoint"
MARKER_KEYS = (ANTHROPIC_KEY, _OPENAI_KEY)
_CHILD_KEYS = ("content", "output")
# OpenAI spends one of its four on a breakpoint of its own.
_MOST = {ANTHROPIC_KEY: 4, _OPENAI_KEY: 3}


def may_have_markers(encoded: bytes) -> bool:
    return b"cache_" in encoded


def markers_in(holder: Any) -> Iterator[Marker]:
    """The markers of a message, a block, a tool or a list of them, in the vendor's order."""
    if isinstance(holder, list | tuple):
        for item in holder:
            yield from markers_in(item)
    elif isinstance(holder, dict):
        for key in _CHILD_KEYS:
            yield from markers_in(holder.get(key))
        yield from ((key, holder[key]) for key in MARKER_KEYS if isinstance(holder.get(key), dict))


def without_markers(holder: Any) -> Any:
    if isinstance(holder, list | tuple):
        return [without_markers(item) for item in holder]
    if not isinstance(holder, dict):
        return holder
    return {
        key: without_markers(value) if key in _CHILD_KEYS else value
        for key, value in holder.items()
        if key not in MARKER_KEYS
    }


def marker_between(
    before: list[Marker], after: list[Marker], *, wanted: list[Marker], fallback: list[Marker]
) -> Marker | None:
    """A marker that is legal between the others: like the last `wanted`, or like a neighbour."""
    for key, value in [*wanted[-1:], *after[:1], *before[-1:], *fallback]:
        # Anthropic takes no one-hour marker after a five-minute one.
        ordered = [*before[-1:], (key, value), *after[:1]]
        is_short = [marker.get("ttl") != "1h" for _, marker in ordered]
        if is_short == sorted(is_short) and len(before) + len(after) < _MOST[key]:
            return key, dict(value)
    return None
