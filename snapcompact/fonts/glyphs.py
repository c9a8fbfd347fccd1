"""One character of one face as a small array of ink levels."""

import threading
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import freetype
import numpy as np
from numpy.typing import NDArray

INK_LEVELS = 16
# Anti-aliasing this faint at a glyph's edge is not worth a pixel row or column of its own.
_FAINT_LEVEL = 3
_FILES = Path(__file__).parent / "files"
# A FreeType face holds its current size and glyph, so threads must take turns.
_freetype_lock = threading.Lock()


@dataclass(frozen=True)
class Face:
    font: str
    size_px: int
    width_px: int = 0  # Stretches the outlines; 0 keeps their proportions.
    lift_px: int = 0  # Raises the baseline.


@dataclass(frozen=True)
class Glyph:
    levels: NDArray[np.uint8]  # As wide as the glyph's advance, as tall as its ink.
    descent_px: int  # How far the ink reaches below the baseline.


@cache
def _open(font: str) -> Any:
    registry = tomllib.loads((_FILES / "fonts.toml").read_text(encoding="utf-8"))
    # From memory, because FreeType cannot open a path with non-ASCII characters on Windows.
    with (_FILES / registry[font]["file"]).open("rb") as file:
        return freetype.Face(file)


def has_glyph(font: str, char: str) -> bool:
    with _freetype_lock:
        return bool(_open(font).get_char_index(ord(char)))


def rasterise(face: Face, char: str) -> Glyph:
    """A glyph that overhangs its advance is widened, because clipping turns J into I."""
    with _freetype_lock:
        font = _open(face.font)
        font.set_pixel_sizes(face.width_px, face.size_px)
        font.load_char(char, freetype.FT_LOAD_RENDER)
        slot = font.glyph
        coverage = _coverage(slot.bitmap)
        left, top, advance = slot.bitmap_left, slot.bitmap_top, (slot.advance.x + 32) >> 6
    levels = np.rint(coverage * (INK_LEVELS - 1)).astype(np.uint8)
    inked_rows, inked_columns = np.nonzero(levels > _FAINT_LEVEL)
    if not len(inked_rows):
        return Glyph(np.zeros((0, max(advance, 1)), np.uint8), 0)
    first, last = int(inked_columns.min()), int(inked_columns.max()) + 1
    start, stop = min(-left, first), max(advance - left, last)
    bottom = int(inked_rows[-1]) + 1
    ink = levels[inked_rows[0] : bottom, max(start, 0) : stop]
    placed = np.zeros((len(ink), stop - start), np.uint8)
    placed[:, max(-start, 0) :][:, : ink.shape[1]] = ink
    return Glyph(placed, bottom - top - face.lift_px)


def _coverage(bitmap: Any) -> NDArray[np.float64]:
    rows = np.array(bitmap.buffer, np.uint8).reshape(bitmap.rows, bitmap.pitch)
    if bitmap.pixel_mode == freetype.FT_PIXEL_MODE_MONO:
        return np.unpackbits(rows, axis=1)[:, : bitmap.width].astype(np.float64)
    return rows[:, : bitmap.width] / 255.0
