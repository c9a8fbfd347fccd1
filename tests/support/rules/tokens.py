"""A stand-in for the vendors' counters: four bytes of text per token, images by their rules."""

import math

import orjson

from .media import images

_GEMINI_BUDGETS = {"LOW": 280, "MEDIUM": 560, "HIGH": 1120, "ULTRA_HIGH": 2240}
_UNMEASURED_IMAGE_TOKENS = 1000


def count_tokens(api, body, model=None):
    model = model or body.get("model", "")
    found = images(api, body)
    text_bytes = len(orjson.dumps(body)) - sum(len(image.data or "") for image in found)
    return text_bytes // 4 + sum(_image_tokens(image, model) for image in found)


def _image_tokens(image, model):
    if image.header is None:
        return _UNMEASURED_IMAGE_TOKENS
    _, width, height = image.header
    if "claude" in model:
        return min(math.ceil(width / 28) * math.ceil(height / 28), 4784) + 3
    if "gemini" in model:
        budget = _GEMINI_BUDGETS.get((image.detail or "").removeprefix("MEDIA_RESOLUTION_"), 1120)
        return int(math.sqrt(budget * width / height)) * int(math.sqrt(budget * height / width))
    patches = math.ceil(width / 32) * math.ceil(height / 32)
    return math.ceil(1.2 * (min(patches, 2500) if image.detail == "high" else patches))
