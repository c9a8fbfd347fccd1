"""Writes 8-bit palette PNGs from strips that are compressed apart, and so in parallel."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ZLIB_HEADER = b"\x78\x01"
_FINAL_DEFLATE_BLOCK = b"\x03\x00"
_ADLER_MODULUS = 65521
_RAW_DEFLATE = -15


class Strip(NamedTuple):
    deflated: bytes
    adler: int
    raw_bytes: int


def blank_scanlines(width_px: int, height_px: int) -> NDArray[np.uint8]:
    """Column 0 is each scanline's filter byte, which stays 0; the pixels follow."""
    return np.zeros((height_px, width_px + 1), np.uint8)


def compress(scanlines: NDArray[np.uint8]) -> Strip:
    raw = scanlines.data.cast("B")
    deflater = isal_zlib.compressobj(1, wbits=_RAW_DEFLATE)
    deflated = deflater.compress(raw) + deflater.flush(isal_zlib.Z_SYNC_FLUSH)
    return Strip(deflated, isal_zlib.adler32(raw), len(raw))


def assemble(width_px: int, height_px: int, palette: bytes, strips: Sequence[Strip]) -> bytes:
    header = struct.pack(">IIBBBBB", width_px, height_px, 8, 3, 0, 0, 0)
    stream = [_ZLIB_HEADER, *(s.deflated for s in strips), _FINAL_DEFLATE_BLOCK, _adler(strips)]
    return b"".join(
        [
            _SIGNATURE,
            *_chunk(b"IHDR", [header]),
            *_chunk(b"PLTE", [palette]),
            *_chunk(b"IDAT", stream),
            *_chunk(b"IEND", []),
        ]
    )


def _chunk(kind: bytes, parts: Sequence[bytes]) -> list[bytes]:
    crc = isal_zlib.crc32(kind)
    for part in parts:
        crc = isal_zlib.crc32(part, crc)
    return [struct.pack(">I", sum(map(len, parts))), kind, *parts, struct.pack(">I", crc)]


def _adler(strips: Sequence[Strip]) -> bytes:
    """The checksum of the whole stream, from those of its parts (RFC 1950, section 8.2)."""
    low, high = 1, 0
    for strip in strips:
        high += (strip.adler >> 16) + strip.raw_bytes * (low - 1)
        low += (strip.adler & 0xFFFF) - 1
    return struct.pack(">HH", high % _ADLER_MODULUS, low % _ADLER_MODULUS)
