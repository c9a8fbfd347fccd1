"""Prompt cache markers: Anthropic's `cache_control` and OpenAI's `prompt_cache_breakpoint`."""

from collections.abc import Iterator
from typing import Any

from snapcompact.formats.codec import Json

Marker = tuple[str, Json]

ANTHROPIC_KEY = "cache_control"
_OPENAI_KEY = "prompt_cache_breakpoint"
_KEYS = (ANTHROPIC_KEY, _OPENAI_KEY)
_CHILD_KEYS = ("content", "output")
# OpenAI spends one of its four on a breakpoint of its own.
_MOST = {ANTHROPIC_KEY: 4, _OPENAI_KEY: 3}


def may_have_markers(encoded: bytes) -> bool:
    return b'cache_control"' in encoded or b'cache_breakpoint"' in encoded


def markers_in(holder: Any) -> Iterator[Marker]:
    """The markers of a message, a block, a tool or a list of them, in the vendor's order."""
    if isinstance(holder, list | tuple):
        for item in holder:
            yield from markers_in(item)
    elif isinstance(holder, dict):
        for key in _CHILD_KEYS:
            yield from markers_in(holder.get(key))
        yield from ((key, holder[key]) for key in _KEYS if isinstance(holder.get(key), dict))


def without_markers(holder: Any) -> Any:
    if isinstance(holder, list | tuple):
        return [without_markers(item) for item in holder]
    if not isinstance(holder, dict):
        return holder
    return {
        key: without_markers(value) if key in _CHILD_KEYS else value
        for key, value in holder.items()
        if key not in _KEYS
    }


def marker_between(before: list[Marker], after: list[Marker], spare: list[Marker]) -> Marker | None:
    """A marker that is legal between the others, or like the last `spare` if there are none.

    Longer lifetimes must come first, which a copy of either neighbour respects.
    """
    model = after[:1] or before[-1:] or spare[-1:]
    if not model or len(before) + len(after) >= _MOST[model[0][0]]:
        return None
    key, value = model[0]
    return key, dict(value)
