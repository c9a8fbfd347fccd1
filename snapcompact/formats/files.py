"""Turns a file's bytes into what the rest of the product takes: text, or a request body."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from snapcompact.errors import InvalidInputError
from snapcompact.formats.codec import Json, loads
from snapcompact.formats.logs import reader_for
from snapcompact.formats.logs.common import objects

_SAMPLE_CHARS = 65536
# An agent shows itself within this many records. Of other JSONL, no more is parsed.
_SAMPLE_RECORDS = 5000
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_JSON_START = re.compile(r"\s*(?:\{|\[\s*\{)")
_VALUE_START = re.compile(r"[^\s\ufeff]")  # Joined files bring their byte order marks along.


@dataclass(frozen=True)
class _Flaw:
    """What stopped the reading of JSON, and where."""

    cause: str
    is_cut_off: bool = False


def read_input(
    data: bytes, *, strict_json: bool = False, warn: Callable[[str], None] = lambda message: None
) -> str | Json:
    """A request body if the file holds one or is an agent's log, else the file's text.

    With `strict_json`, what may be a malformed request is refused, not taken as text.
    """
    text = _decode(data)
    if _JSON_START.match(text):
        rest = _json_values(text)
        values = list(islice(rest, _SAMPLE_RECORDS))
        array = objects(values[0])  # `jq -s` makes one of a log.
        if reader := reader_for(array or objects(values)):
            values += rest
            _check_log_end(values[-1], warn)
            return reader(array + objects(values))
        match values:
            case [body] if _request_body(body):
                # Read again, under the service's rules for numbers and nesting.
                return _request_body(loads(text))
            # A service's log often has plain lines among its JSON ones. That is no fault.
            case [*before, _Flaw(cause)] if not before or _request_body(before[0]):
                if strict_json:
                    raise InvalidInputError(f"malformed JSON: {cause}; repair it or save it again")
                warn(f"malformed JSON: {cause}; the file is read as plain text")
    # Without any line feed, carriage returns end lines; drawn as overwriting, all but one would go.
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def _check_log_end(last: Any, warn: Callable[[str], None]) -> None:
    match last:
        case _Flaw(is_cut_off=True):
            warn("the log's last line is cut short, and is left out")
        case _Flaw(cause):
            raise InvalidInputError(f"the log is damaged: {cause}; repair or delete the line")


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InvalidInputError(
            "the file is UTF-16; save it as UTF-8 (in PowerShell: Out-File -Encoding utf8)"
        )
    text = data.decode("utf-8-sig", "surrogateescape")
    if not text or text.isspace():
        raise InvalidInputError("the file is empty; give a text file, a request or an agent log")
    sample = text[:_SAMPLE_CHARS]
    strays = len(_NOT_TEXT.findall(sample))
    if strays * 10 > len(sample) and (strays > 8 or "\0" in sample):
        raise InvalidInputError("the file is binary or not UTF-8; give text saved as UTF-8")
    return text


def _json_values(text: str) -> Iterator[Any]:
    """The JSON values that follow one another in `text`, then a `_Flaw` if one stops them."""
    decoder = json.JSONDecoder()
    position = 0
    try:
        while start := _VALUE_START.search(text, position):
            position = start.start()
            value, position = decoder.raw_decode(text, position)
            yield value
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        yield _Flaw(cause, _is_cut_off_last_line(error, position))
    except (ValueError, RecursionError):
        line = text.count("\n", 0, position) + 1
        yield _Flaw(f"the value at line {line} is nested too deeply or is too large")


def _is_cut_off_last_line(error: json.JSONDecodeError, start: int) -> bool:
    """The writer of a log may be in the middle of a record. A finished but broken one is not."""
    text = error.doc
    is_last_line = text[start - 1] in "\r\n" and "\n" not in text[start:].rstrip()
    return is_last_line and (error.msg.startswith("Unterminated") or "}" not in text[error.pos :])


def _request_body(value: Any) -> Json:
    """Empty if the value is no conversation."""
    match value:
        case (
            {"messages": [{"role": str()}, *_]}
            | {"contents": [{"parts": _}, *_] | {"parts": _}}
            | {"input": [{"role": str()}, *_]}
            | {"model": str(), "messages": list()}
            | {"model": str(), "contents": _}
            | {"model": str(), "input": list() | str()}
        ):
            return dict(value)
        case [{"role": str(), "content": _}, *_]:
            return {"messages": value}
        case [{"role": str(), "parts": list()}, *_]:
            return {"contents": value}
    return {}
