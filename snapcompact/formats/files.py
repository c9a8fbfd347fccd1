"""Turns a file's bytes into what the rest of the product takes: text, or a request body."""

import codecs
import json
import re
from typing import Any

from snapcompact.errors import InvalidInputError
from snapcompact.formats.codec import Json, loads
from snapcompact.formats.logs import reader_for
from snapcompact.formats.logs.common import objects

_SAMPLE_CHARS = 65536
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_JSON_START = re.compile(r"\s*(?:\{|\[\s*\{)")
_SPACE = re.compile(r"[\s\ufeff]*")  # Joined files bring their byte order marks along.


def read_input(data: bytes, *, strict_json: bool = False) -> str | Json:
    """A request body if the file holds one or is an agent's log, else the file's text.

    With `strict_json`, a file that starts as JSON and is malformed is refused, not taken as text.
    """
    text = _decode(data)
    if _JSON_START.match(text):
        values, problem = _json_values(text)
        records = objects(values) or objects(values and values[0])  # `jq -s` makes one array.
        if reader := reader_for(records):
            if problem:
                raise InvalidInputError(f"the log is damaged: {problem}; repair or delete the line")
            return reader(records)
        if len(values) == 1 and not problem and _request_body(values[0]):
            # Read again, under the service's rules for numbers and nesting.
            return _request_body(loads(text))
        if problem and strict_json:
            raise InvalidInputError(f"malformed JSON: {problem}; repair it or save the file again")
    # Without any line feed, carriage returns end lines; drawn as overwriting, all but one would go.
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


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


def _json_values(text: str) -> tuple[list[Any], str | None]:
    """The JSON values that follow one another in `text`, and what stopped the reading early."""
    decoder = json.JSONDecoder()
    values: list[Any] = []
    position = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            if values and _is_cut_off_last_line(error, position):
                break
            cause = error.msg.removesuffix(" at")
            return values, f"{cause} at line {error.lineno}, column {error.colno}"
        except (ValueError, RecursionError):
            line = text.count("\n", 0, position) + 1
            return values, f"the value at line {line} is nested too deeply or is too large"
        values.append(value)
    return values, None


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
