"""Spells JSON as `key: value` lines with real line breaks, as the text in it once looked."""

import json
from collections.abc import Iterator
from typing import Any

import orjson

from snapcompact.formats.codec import dumps

SEALED_KEYS = ("encrypted_content", "encrypted_index", "encrypted_stdout")


def flatten(value: Any) -> str:
    return value if isinstance(value, str) else "\n".join(_lines("", value))


def unwrap(text: str) -> str:
    """Flattens text that is a JSON object. Anything else comes back as it is."""
    if not text.startswith("{"):
        return text
    try:
        value = _DECODER.decode(text)
        orjson.dumps(value)
    except (ValueError, RecursionError, orjson.JSONEncodeError):
        return text
    return flatten(value)


def readable(value: Any) -> tuple[str, int]:
    """Flattens a vendor's block without files and encrypted fields, and measures the latter."""
    sealed_chars = 0

    def opened(item: Any) -> Any:
        nonlocal sealed_chars
        if isinstance(item, list):
            return [opened(child) for child in item]
        if not isinstance(item, dict):
            return item
        if item.get("type") == "base64":
            return item.get("media_type")
        sealed_chars += sum(len(str(item[key])) for key in SEALED_KEYS if key in item)
        return {key: opened(child) for key, child in item.items() if key not in SEALED_KEYS}

    return flatten(opened(value)), sealed_chars


def _lines(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield f"{path}:\n{value}" if "\n" in value else f"{path}: {value}"
    elif isinstance(value, dict) and not path:
        for key, child in value.items():
            yield from _lines(str(key) or '""', child)
    elif b"\\" not in (compact := dumps(value)):
        yield f"{path}: {compact.decode()}" if path else compact.decode()
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from _lines(f"{path}.{key}", child)
    else:
        for index, child in enumerate(value):
            yield from _lines(f"{path}[{index}]", child)


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is repeated")
    return members


# Numbers keep their spelling: 1.10 is a version, not 1.1.
_DECODER = json.JSONDecoder(
    parse_float=orjson.Fragment,
    parse_int=orjson.Fragment,
    parse_constant=orjson.Fragment,
    object_pairs_hook=_without_duplicates,
)
