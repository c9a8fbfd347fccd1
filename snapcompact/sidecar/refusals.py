"""Reads a vendor's error for a cause that another rewrite can remove."""

import re
from dataclasses import dataclass
from typing import Literal

Cause = Literal["too_long", "too_many_images", "too_large", "stale_thinking", "other"]
_BAD_REQUEST_STATUSES = (400, 413, 422)
# OpenRouter refuses images to a text-only model with 404, and llama.cpp with 500.
REFUSAL_STATUSES = (*_BAD_REQUEST_STATUSES, 404, 415, 500)
MAX_ERROR_CHARS = 8000

# The first match wins, so the forms that state figures come first.
_FORMS: list[tuple[Cause, str]] = [
    ("stale_thinking", r"bound to a different conversation|invalid \W?signature\W? in \W?thinking"),
    ("too_long", r"too long: (?P<sent>\d+) tokens > (?P<limit>\d+)"),
    ("too_long", r"context limit: (?P<sent>\d+) \+ (?P<output>\d+) > (?P<limit>\d+)"),
    ("too_long", r"token count \((?P<sent>\d+)\) exceeds the maximum[a-z ]+\((?P<limit>\d+)\)"),
    (
        "too_long",
        r"(?:context length is|configured limit of) (?P<limit>\d+) tokens"
        r"\D{0,60}(?P<sent>\d+) (?:input )?tokens"
        r"(?:.{0,60}\b(?P<output>\d+) in the (?:compl|outp))?",
    ),
    (
        "too_long",
        r"context_length_exceeded|(?:prompt|input) is too long|maximum context length"
        r"|exceeds the (?:available )?context|input token count.{0,20} exceeds",
    ),
    ("too_many_images", r"images > (?P<limit>\d+)"),
    ("too_many_images", r"maximum number of images \((?P<limit>\d+)\)"),
    ("too_many_images", r"images but the model only supports up to (?P<limit>\d+)"),
    ("too_many_images", r"(?:at most|up to|maximum of) (?P<limit>[1-9]\d*) image"),
    ("too_many_images", r"too many images.{0,40}maximum allowed: (?P<limit>\d+)"),
    ("too_many_images", r"too many images|too much media|many-image requests"),
    ("too_large", r"request_too_large|payload size exceeds|(?:entity|body|payload) too large"),
    ("other", r"support image|image input is not supported|not (?:a )?multi-?modal"),
]
_PATTERNS = [(cause, re.compile(form, re.IGNORECASE)) for cause, form in _FORMS]
# Claude limits the size of each image once a request has more than this many.
MANY_IMAGES = 20


@dataclass(frozen=True)
class Refusal:
    cause: Cause
    # In the cause's unit, as far as the vendor says.
    sent: int | None = None
    limit: int | None = None


def read_refusal(status: int, body: bytes) -> Refusal | None:
    """None if the error is as likely to be the vendor's own outage."""
    text = body[:MAX_ERROR_CHARS].decode(errors="replace").replace("\\u003e", ">")
    for cause, pattern in _PATTERNS:
        if found := pattern.search(text):
            figures = {name: int(digits) for name, digits in found.groupdict().items() if digits}
            output = figures.pop("output", 0)
            if figures.get("limit", 0) > output:
                figures["limit"] -= output
            if "many-image" in found[0]:
                figures["limit"] = MANY_IMAGES
            return Refusal(cause, **figures)
    if status not in _BAD_REQUEST_STATUSES:
        return None
    return Refusal("too_large" if status == 413 else "other")
