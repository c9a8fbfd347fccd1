"""Every glyph that a style has drawn so far, as runs of pixel columns in one table."""

import math
import string
import sys
import threading
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

from snapcompact.fonts import INK_LEVELS, Face, Glyph, has_glyph, rasterise
from snapcompact.renderer.cells import (
    EXACT,
    LINE_BREAK_SIGN,
    MARK,
    NEWLINE,
    NOTE,
    RANDOM,
    SPACING,
    TAB,
    TABS_SIGN,
    Cells,
    role_of,
)
from snapcompact.renderer.inks import MARK_RAMP, NOTE_RAMP
from snapcompact.renderer.styles import STYLES, Type

# Where a row may end, relative to a cell.
NO_BREAK, BREAK_BEFORE, BREAK_AFTER_WORD, BREAK_AFTER_SIGN = range(4)

METRICS = np.dtype([("width_px", "u1"), ("height_px", "u1"), ("breaks", "u1"), ("bytes", "u1")])
_UNIFONT_PX = 16
_BOX_DRAWING = range(0x2500, 0x25A0)
_SIGNS = {NEWLINE: SPACING + ord(LINE_BREAK_SIGN), TAB: SPACING + ord(TABS_SIGN)}


class Atlas:
    """Only grows, so readers need no lock. Each glyph is stored once per hue, side by side."""

    def __init__(self, type_: Type, hue_count: int) -> None:
        self.type = type_
        self.hue_count = hue_count
        self.depth_px = max(type_.row_px, _UNIFONT_PX)
        self.columns = np.zeros((4096, self.depth_px), np.uint8)
        self.first_column = np.zeros(sys.maxunicode + 1, np.int32)
        self._metrics = np.zeros(sys.maxunicode + 1, np.uint32)
        self._columns_used = 0
        self._lock = threading.Lock()

    def measure(self, cells: Cells) -> NDArray[np.void]:
        """The `METRICS` of each cell. Rasterises those not met before."""
        metrics = self._metrics.take(cells)
        if not metrics.all():
            with self._lock:
                for cell in set(cells[self._metrics.take(cells) == 0].tolist()):
                    self._add(cell)
            metrics = self._metrics.take(cells)
        return metrics.view(METRICS)

    def _add(self, cell: int) -> None:
        drawn = _SIGNS.get(cell, cell)
        role = role_of(drawn)
        char = chr(drawn - (role or 0))
        levels = self._in_row(self._glyph(char, role), char, role)
        height_px, width_px = levels.shape
        start, stop = self._columns_used, self._columns_used + width_px * self.hue_count
        if stop > len(self.columns):
            self.columns = np.concatenate([self.columns, np.zeros_like(self.columns)])
        inked = [_inked(levels.T, role, hue) for hue in range(self.hue_count)]
        self.columns[start:stop, -height_px:] = np.concatenate(inked)
        self._columns_used = stop
        is_ordinary = role != RANDOM and self.hue_count == self.type.cell_px == 1
        png_bytes = min(_estimated_png_bytes(levels, char, is_ordinary), 255)
        self.first_column[cell] = start
        self._metrics.view(METRICS)[cell] = (width_px, height_px, _breaks(cell), png_bytes)

    def _glyph(self, char: str, role: int | None) -> Glyph:
        if role == RANDOM:
            return rasterise(self.type.confusable.get(("random", char), self.type.random), char)
        if role is not None or char.isascii():
            face = self.type.body
            if role == EXACT or (role is not None and char.isdigit()):
                face = self.type.confusable.get(("exact", char), self.type.exact)
            elif role == MARK or (role is None and char in string.punctuation):
                face = self.type.signs
            glyph = rasterise(face, char)
            # Ordinary rows keep their height, and letters their baseline.
            sunk_px = self.type.descent_px - glyph.descent_px if char.isalnum() else 0
            return _shortened(glyph, self.type.row_px - max(sunk_px, 0))
        symbols, cjk = self.type.symbols, Face("cjk", self.type.cjk_px)
        is_wide = unicodedata.east_asian_width(char) in "WF" or ord(char) > 0xFFFF
        faces = [
            *([cjk] if is_wide else [symbols, Face("sans", max(symbols.size_px, 9))]),
            Face("unifont", _UNIFONT_PX),
            Face("unifont-upper", _UNIFONT_PX),
            Face("sans", self.type.cjk_px),
        ]
        glyphs = (rasterise(face, char) for face in faces if has_glyph(face.font, char))
        for glyph in glyphs:
            if 0 < len(glyph.levels) <= self.depth_px or ord(char) in _BOX_DRAWING:
                break
        return glyph

    def _in_row(self, glyph: Glyph, char: str, role: int | None) -> NDArray[np.uint8]:
        """Sets the glyph on the baseline, or as near to it as keeps the row low."""
        row_px, cell_px = self.type.row_px, self.type.cell_px
        # Box drawing overshoots on purpose, to meet the next row.
        ink = glyph.levels[-(row_px if ord(char) in _BOX_DRAWING else self.depth_px) :]
        height_px = max(row_px, len(ink))
        lift = max(self.type.descent_px - glyph.descent_px, 0)
        if role == RANDOM:
            height_px = max(height_px, lift + len(ink))
        lift = min(lift, height_px - len(ink))
        width_px = -(-ink.shape[1] // cell_px) * cell_px
        levels = np.zeros((height_px, width_px), np.uint8)
        top, left = height_px - lift - len(ink), (width_px - ink.shape[1]) // 2
        levels[top : top + len(ink), left : left + ink.shape[1]] = ink
        return levels


@cache
def atlas_for(style: str, patch_px: int, hue_count: int) -> Atlas:
    return Atlas(STYLES[style].on_grid(patch_px), hue_count)


def _shortened(glyph: Glyph, height_px: int) -> Glyph:
    """Drops the pixel rows that least differ from their neighbours, which shortens a stem."""
    levels = glyph.levels
    while len(levels) > height_px:
        changes = np.abs(np.diff(levels.astype(int), axis=0)).sum(axis=1)
        levels = np.delete(levels, changes.argmin(), axis=0)
    return Glyph(levels, glyph.descent_px)


def _inked(levels: NDArray[np.uint8], role: int | None, hue: int) -> NDArray[np.uint8]:
    if role == MARK:
        return levels + MARK_RAMP * INK_LEVELS
    ramp = NOTE_RAMP if role in (NOTE, SPACING) else hue
    # Bare paper keeps one index whatever the hue, which compresses far better.
    return np.where(levels, levels + ramp * INK_LEVELS, 0)


def _estimated_png_bytes(levels: NDArray[np.uint8], char: str, is_ordinary: bool) -> int:
    """Fitted to real pages, to err high. Deflate does best on ordinary words in one colour."""
    rate = 1.0 if not char.isascii() else 0.45 if is_ordinary else 0.72
    return math.ceil(np.count_nonzero(levels) * rate)


def _breaks(cell: int) -> int:
    if cell in (NEWLINE, TAB):
        return BREAK_BEFORE
    char = chr(cell)
    if char in " (){}[]":
        return BREAK_AFTER_WORD
    is_word = char == "_" or (char.isalnum() and unicodedata.east_asian_width(char) != "W")
    return NO_BREAK if is_word or role_of(cell) else BREAK_AFTER_SIGN
