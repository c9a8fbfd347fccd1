"""Reads the fields that come beside a message's content."""

from collections.abc import Iterable
from typing import Any

from snapcompact.formats.codec import Json
from snapcompact.formats.flatten import SEALED_KEYS, flatten
from snapcompact.formats.markers import MARKER_KEYS
from snapcompact.formats.transcript import Metadata

# Where gateways and other vendors put a model's thinking. Some repeat it in a field of their own.
THINKING_KEYS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_SIGNATURE_KEYS = ("thought_signature", "thought_signatures", "reasoning_opaque")
_NOT_FOR_READERS = {*SEALED_KEYS, *MARKER_KEYS, *THINKING_KEYS, *_SIGNATURE_KEYS}
_EMPTY: tuple[Any, ...] = (None, "", [], {})


def metadata(holder: Json, keys: Iterable[str]) -> list[Metadata]:
    """One part for all that a reader could use under these keys, or none."""
    fields = {key: holder[key] for key in keys if holder.get(key) is not None}
    return [Metadata("", flatten(usable))] if fields and (usable := _usable(fields)) else []


def _usable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [item for item in map(_usable, value) if item not in _EMPTY]
    if not isinstance(value, dict):
        return value
    members = ((key, _usable(item)) for key, item in value.items() if key not in _NOT_FOR_READERS)
    return {key: item for key, item in members if item not in _EMPTY}
