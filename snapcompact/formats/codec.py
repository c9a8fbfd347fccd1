"""JSON that gives back exactly what it was given: lone surrogates and big integers included."""

import json
from typing import Any

import numpy as np
import orjson
import pybase64

from snapcompact.errors import InvalidInputError, TooLargeError

Json = dict[str, Any]

MAX_NESTING = 200
# A parsed value takes up to a hundred times its bytes, so size alone does not bound memory.
MAX_VALUES = 4_000_000

# orjson writes at most 254 levels, so this many spare levels make it enforce MAX_NESTING.
_SPARE_LEVELS = 254 - MAX_NESTING
_COPIED_BELOW_BYTES = 1 << 20
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_NOT_VALUE_ENDS = bytes(set(range(256)) - set(b",]}"))
_TOO_DEEP = f"the JSON is nested over {MAX_NESTING} levels deep; flatten it"


class PlainList(list[Any]):
    """Known to hold only plain JSON, which spares `plain` from writing it all out to check."""


def loads(data: bytes | str) -> Any:
    _check_value_count(data)
    try:
        value = parse(data)
    except json.JSONDecodeError as error:
        raise InvalidInputError(
            f"malformed JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"byte {error.start} of the JSON is not UTF-8") from None
    except ValueError:
        raise InvalidInputError("the JSON has a number out of range; send it as a string") from None
    except RecursionError:
        raise InvalidInputError(_TOO_DEEP) from None
    _check_nesting(value)
    return value


def dumps(value: Any) -> bytes:
    """Also writes bytes, as base64, and the SDKs' own objects."""
    try:
        data = orjson.dumps(value, default=_as_json)
        # orjson's result holds on to at least 4 kB, and up to ten times its length.
        return bytes(memoryview(data)) if len(data) < _COPIED_BELOW_BYTES else data
    except orjson.JSONEncodeError:
        pass
    try:
        text = json.dumps(value, default=_as_json, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        raise InvalidInputError(_TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"the request is not JSON: {error}") from None
    return text.encode(errors="backslashreplace")


def plain(value: Any) -> Any:
    """`value` itself if it is plain JSON, else a copy with the SDKs' objects spelled as JSON."""
    if isinstance(value, PlainList):
        return value
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        return loads(dumps(value))
    return value


def as_body(request: Any) -> Json:
    body = request if isinstance(request, dict) else plain(request)
    if not isinstance(body, dict):
        raise InvalidInputError(
            "the request must be a JSON object: a vendor's request body", field="request"
        )
    return body


def parse(data: bytes | str) -> Any:
    """`loads` without its checks, for JSON that we wrote."""
    # orjson refuses lone surrogates and a BOM, and rounds integers past 64 bits.
    encoded = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if b"0" * 19 not in encoded.translate(_DIGITS_TO_ZERO):
        try:
            return orjson.loads(encoded)
        except orjson.JSONDecodeError:
            pass
    return json.loads(encoded, parse_float=_finite, parse_constant=_finite)


def _finite(number: str) -> float:
    value = float(number)
    if value - value:
        raise ValueError(number)
    return value


def _check_value_count(data: bytes | str) -> None:
    if len(data) <= MAX_VALUES:
        return
    encoded = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if len(encoded.translate(None, _NOT_VALUE_ENDS)) <= MAX_VALUES:
        return
    unescaped = encoded.replace(b"\\\\", b"").replace(b'\\"', b"")
    signs = unescaped.translate(None, _NOT_VALUE_ENDS.replace(b'"', b""))
    is_quote = np.frombuffer(signs, np.uint8) == ord('"')
    if np.count_nonzero(~(np.logical_xor.accumulate(is_quote) | is_quote)) > MAX_VALUES:
        raise TooLargeError(f"the JSON has over {MAX_VALUES:,} values; send less")


def _check_nesting(value: Any) -> None:
    wrapped = value
    for _ in range(_SPARE_LEVELS):
        wrapped = [wrapped]
    try:
        orjson.dumps(wrapped)
    except orjson.JSONEncodeError:
        level = [value]
        for _ in range(MAX_NESTING):
            nested = (item.values() if isinstance(item, dict) else item for item in _holders(level))
            level = [child for children in nested for child in children]
        if _holders(level):
            raise InvalidInputError(_TOO_DEEP) from None


def _holders(values: list[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, dict | list)]


def _as_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return pybase64.b64encode_as_string(value)
    # The SDKs take a Pydantic class for a schema, and `omit` for a parameter that is not given.
    if isinstance(value, type) and hasattr(value, "model_json_schema"):
        return value.model_json_schema()
    if type(value).__name__ in ("Omit", "NotGiven"):
        return None
    if hasattr(value, "model_dump"):
        unsent = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=unsent)
    raise TypeError(f"it holds a {type(value).__name__}")
