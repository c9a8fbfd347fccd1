"""Reads what a caller's attachment costs from its headers, without decoding it."""

import binascii
import io
from contextlib import suppress
from typing import Any

import pybase64

from snapcompact.formats.adapter import string
from snapcompact.formats.codec import Json
from snapcompact.formats.transcript import Attachment

_HEADER_CHARS = 4096
_PDF_BYTES_PER_PAGE = 30_000


def from_url(url: str, kind: str, block: Json | None, detail: str | None = None) -> Attachment:
    head, separator, data = url.partition(";base64,")
    if separator and head.startswith("data:"):
        return Attachment(head.removeprefix("data:") or kind, data, detail=detail, block=block)
    return Attachment(kind, reference=url, detail=detail, block=block)


def from_file(file: Json, block: Json) -> Attachment:
    """OpenAI's file part, whose `file_data` is a data URL or bare base64."""
    data = string(file.get("file_data"))
    if data and not data.startswith("data:"):
        return Attachment("document", data, block=block)
    return from_url(data or string(file.get("file_url") or file.get("file_id")), "document", block)


def from_audio(block: Json) -> Attachment:
    if audio := block.get("input_audio"):
        return Attachment(f"audio/{audio.get('format')}", string(audio["data"]), block=block)
    # Only a tool's output takes this form.
    return from_url(string(block.get("audio_url") or block["file_id"]), "audio", None)


def png_url(png: bytes) -> str:
    return "data:image/png;base64," + pybase64.b64encode_as_string(png)


def decoded(base64: str) -> bytes:
    """Takes both alphabets, since Google's SDK sends the URL-safe one. Empty if it is neither."""
    try:
        return pybase64.b64decode(base64.replace("-", "+").replace("_", "/") + "==")
    except (binascii.Error, ValueError):
        return b""


def image_size(base64: str) -> tuple[int, int] | None:
    # Not `Image.open`, which guards against large images that are never decoded here.
    from PIL.GifImagePlugin import GifImageFile
    from PIL.Image import DecompressionBombError
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile
    from PIL.WebPImagePlugin import WebPImageFile

    readers: dict[bytes, Any] = {
        b"\x89P": PngImageFile,
        b"\xff\xd8": JpegImageFile,
        b"GI": GifImageFile,
        b"RI": WebPImageFile,
    }
    if not (reader := readers.get(decoded(base64[:4])[:2])):
        return None
    # A JPEG's size may follow any amount of metadata, and Pillow wants all of a WebP.
    for length in (_HEADER_CHARS, len(base64)):
        with suppress(OSError, SyntaxError, ValueError, DecompressionBombError):
            width_px, height_px = reader(io.BytesIO(decoded(base64[:length]))).size
            return width_px, height_px
    return None


def is_palette_png(base64: str) -> bool:
    head = decoded(base64[:36])
    return head.startswith(b"\x89PNG") and head[25:26] == b"\x03"


def pdf_pages(base64: str) -> int:
    """Counts page objects. Where they are compressed, it goes by the file's size."""
    data = decoded(base64).replace(b"/Type /Page", b"/Type/Page")
    counted = data.count(b"/Type/Page") - data.count(b"/Type/Pages")
    return counted or len(data) // _PDF_BYTES_PER_PAGE + 1
