"""Limits on image count, image size and request bytes."""

import math
import re
from typing import NamedTuple

import orjson

from .anthropic import claude_version
from .media import images

MB = 1_000_000


class Limits(NamedTuple):
    images: int
    image_bytes: float
    request_bytes: int


_ANTHROPIC = {
    None: Limits(600, 10 * MB, 128 * MB),
    "bedrock": Limits(20, 5 * MB, 20 * MB),
    "vertex": Limits(600, 10 * MB, 30 * MB),
}
_OPENAI = {None: Limits(1500, math.inf, 512 * MB), "azure": Limits(50, 20 * MB, 512 * MB)}
_GEMINI = {None: Limits(3600, math.inf, 20 * MB), "vertex": Limits(3000, 7 * MB, 20 * MB)}

_TOO_MANY_IMAGES = {
    "anthropic": "Too much media: 0 document pages + {count} images > {limit}",
    "openai-chat": "Exceeded maximum number of images ({limit}) allowed in the request.",
    "openai-responses": "Exceeded maximum number of images ({limit}) allowed in the request.",
    "gemini": "Unable to submit request because it has {count} images but the model only "
    "supports up to {limit}. Reduce the number of images and try again.",
}
TOO_LARGE = "Request exceeds the maximum allowed number of bytes."


def limit_violations(api, body, model, route, max_images, max_request_bytes):
    routes = {"anthropic": _ANTHROPIC, "gemini": _GEMINI}.get(api, _OPENAI)
    limits = routes.get(route, routes[None])
    is_claude = "claude" in model
    if is_claude and claude_version(model) <= (4, 5):  # the models with a 200k window
        limits = limits._replace(images=min(limits.images, 100))

    try:
        size = len(orjson.dumps(body))
    except orjson.JSONEncodeError as error:
        yield f"The request body is not valid JSON: {error}"
    else:
        if size > (max_request_bytes or limits.request_bytes):
            yield TOO_LARGE

    found = images(api, body)
    if len(found) > (limit := limits.images if max_images is None else max_images):
        yield _TOO_MANY_IMAGES[api].format(count=len(found), limit=limit)
    for number, image in enumerate(found):
        if image.detail == "original" and not _takes_original_detail(model):
            yield f"image {number}: detail 'original' is not supported by {model}"
        if image.data is None:
            continue
        if image.header is None:
            yield f"image {number}: Could not process image"
            continue
        media_type, width, height = image.header
        if api == "anthropic" and media_type != image.media_type:
            yield f"image {number}: Image does not match the provided media type"
        if len(image.data) > limits.image_bytes:
            yield f"image {number}: image exceeds {limits.image_bytes // MB} MB maximum"
        if is_claude and max(width, height) > 8000:
            yield f"image {number}: image dimensions exceed max allowed size: 8000 pixels"
        elif is_claude and len(found) > 20 and max(width, height) > 2000:
            yield (
                f"image {number}: At least one of the image dimensions exceed max allowed size "
                "for many-image requests: 2000 pixels"
            )
        if image.detail == "original" and -(-width // 32) * -(-height // 32) > 30_000:
            yield f"image {number}: the image is over 30,000 patches"


def _takes_original_detail(model):
    return re.search(r"gpt-(5\.[4-9]|[6-9])", model)
