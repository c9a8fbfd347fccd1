"""Spells out the characters that cannot be drawn legibly, so that none is lost or replaced."""

import sys
import unicodedata

import numpy as np

from snapcompact.fonts import has_glyph
from snapcompact.renderer.cells import Cells, as_note, to_cells

# Controls, invisible formatting, private use, combining marks and unusual spaces.
_INVISIBLE_CATEGORIES = ("C", "M", "Z")
_BLANK_LETTERS = "\u2800\u3164\uffa0"
_RIGHT_TO_LEFT = {"R", "AL", "AN"}
# Scripts whose letters join, stack or reorder: one glyph after another would misspell them.
_SHAPED_SCRIPTS = (
    range(0x0900, 0x10A0),
    range(0x1100, 0x1200),
    range(0x1700, 0x1C50),
    range(0xA800, 0xAC00),
    range(0x11000, 0x12000),
)
_SCAN_CHARS = 1 << 18
_UNKNOWN, _DRAWABLE, _UNDRAWABLE = range(3)
_verdicts = np.zeros(sys.maxunicode + 1, np.uint8)


def is_drawable(char: str) -> bool:
    if char in " \t\n":
        return True
    return (
        not unicodedata.category(char).startswith(_INVISIBLE_CATEGORIES)
        and char not in _BLANK_LETTERS
        and unicodedata.bidirectional(char) not in _RIGHT_TO_LEFT
        and not any(ord(char) in script for script in _SHAPED_SCRIPTS)
        and (
            has_glyph("sans", char)
            or has_glyph("unifont", char)
            or has_glyph("unifont-upper", char)
        )
    )


def escape(text: str) -> str:
    pieces = (text[start : start + _SCAN_CHARS] for start in range(0, len(text), _SCAN_CHARS))
    undrawable = {code for piece in pieces for code in set(_undrawable(piece).tolist())}
    spellings = {code: as_note(_spelling(code)) for code in undrawable}
    if len(spellings) > 32:
        return text.translate(spellings)
    # Far quicker than `translate` for a few stray characters. Private-use code points go first,
    # in one pass, since the spellings are made of them.
    private = {code: spellings.pop(code) for code in undrawable if 0xE000 <= code < 0xF900}
    text = text.translate(private) if private else text
    for code, spelling in spellings.items():
        text = text.replace(chr(code), spelling)
    return text


def escaped_share(text: str) -> float:
    """The share of the text that a page could show only as escapes."""
    return len(_undrawable(text)) / max(len(text), 1)


def _undrawable(text: str) -> Cells:
    cells = to_cells(text)
    # Unsigned subtraction wraps, so each comparison tests both ends of a range.
    unusual = cells[(cells - ord(" ") > ord("~") - ord(" ")) & (cells - ord("\t") > 1)]
    for code in set(unusual[_verdicts.take(unusual) == _UNKNOWN].tolist()):
        _verdicts[code] = _DRAWABLE if is_drawable(chr(code)) else _UNDRAWABLE
    undrawable: Cells = unusual[_verdicts.take(unusual) == _UNDRAWABLE]
    return undrawable


def _spelling(code: int) -> str:
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:  # The latter is how Python holds an invalid byte.
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
