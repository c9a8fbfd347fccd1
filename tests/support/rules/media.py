"""Finds and measures the images in a request."""

import base64
import binascii
import io
from dataclasses import dataclass
from functools import lru_cache

from PIL import Image as Pillow


@dataclass(frozen=True)
class Image:
    """`data` is base64, or None for an image given by URL or file id."""

    data: str | None
    media_type: str | None = None
    detail: str | None = None

    @property
    def header(self):
        """(media type, width, height) as the bytes have it; None if they are no image."""
        return _header(self.data) if self.data else None


@lru_cache(maxsize=256)
def _header(data):
    try:
        with Pillow.open(io.BytesIO(base64.b64decode(data, b"-_", validate=True))) as image:
            return image.get_format_mimetype(), *image.size
    except (OSError, binascii.Error):
        return None


def field(part, name):
    """Gemini takes `inlineData` and `inline_data` alike."""
    found = part.get(name)
    return part.get(_snake_case(name)) if found is None else found


@lru_cache
def _snake_case(name):
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)


def parts(content):
    return content if isinstance(content, list) else []


def images(api, body):
    if api == "anthropic":
        return [i for message in body["messages"] for i in _anthropic(message.get("content"))]
    if api == "gemini":
        return [i for content in body["contents"] for i in _gemini(content.get("parts"))]
    items = body["messages"] if api == "openai-chat" else parts(body["input"])
    return [i for item in items for i in _openai(item.get("content") or item.get("output"))]


def _anthropic(content):
    for block in parts(content):
        if block.get("type") == "image":
            yield Image(block["source"].get("data"), block["source"].get("media_type"))
        elif block.get("type") == "tool_result":
            yield from _anthropic(block.get("content"))


def _openai(content):
    for part in [content] if isinstance(content, dict) else parts(content):
        if part.get("type") == "image_url":
            yield _from_url(part["image_url"]["url"], part["image_url"].get("detail"))
        elif part.get("type") in ("input_image", "computer_screenshot"):
            yield _from_url(part.get("image_url") or "", part.get("detail"))


def _from_url(url, detail):
    if not url.startswith("data:"):
        return Image(None, detail=detail)
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return Image(data, media_type, detail)


def _gemini(content):
    for part in parts(content):
        if blob := field(part, "inlineData") or field(part, "fileData"):
            if (media_type := field(blob, "mimeType") or "").startswith("image/"):
                level = (field(part, "mediaResolution") or {}).get("level")
                yield Image(blob.get("data"), media_type, level)
        elif response := field(part, "functionResponse"):
            yield from _gemini(response.get("parts"))
