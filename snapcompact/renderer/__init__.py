"""Text to PNG pages. Pure: equal input gives equal bytes.

lines (terminal, escapes) -> folding -> runs -> identifiers -> rows -> raster -> png
"""

from snapcompact.renderer.escapes import escaped_share
from snapcompact.renderer.layout import Layout, Row, typeset
from snapcompact.renderer.legend import legend
from snapcompact.renderer.lines import Passage
from snapcompact.renderer.styles import STYLES, Ink, Look, Sheet, Style

# Raise it whenever equal input would give other pixels: cached pages are keyed by it.
VERSION = 1

__all__ = [
    "STYLES",
    "VERSION",
    "Ink",
    "Layout",
    "Look",
    "Passage",
    "Row",
    "Sheet",
    "Style",
    "escaped_share",
    "legend",
    "typeset",
]
